#!/usr/bin/env bash
# Prints the folder that holds promtool, and fetches Debian's into .assets if it is not on PATH.
set -euo pipefail
folder=$(cd "$(dirname "$0")/.." && pwd)/.assets/prometheus

if command -v promtool >/dev/null; then
	dirname "$(command -v promtool)"
	exit
fi
if [ ! -x "$folder/usr/bin/promtool" ]; then
	if ! command -v apt-get >/dev/null; then
		echo "The tests of the alerts need promtool, from Prometheus, on PATH." >&2
		exit 1
	fi
	# The package is unpacked and not installed, which would start a Prometheus service.
	# A fresh machine has no package lists, and its own need root to update.
	mkdir -p "$folder/lists/partial"
	cd "$folder"
	apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
	"${apt[@]}" update >&2
	# From Debian 13 on, promtool is a package of its own.
	"${apt[@]}" download promtool >/dev/null 2>&1 || "${apt[@]}" download prometheus >&2
	for deb in ./*.deb; do dpkg-deb -x "$deb" .; done
fi
echo "$folder/usr/bin"
