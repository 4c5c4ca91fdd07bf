#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl of one Kubernetes
# minor version, and fetches them into .assets if need be.
set -euo pipefail
version=$1
root=$(cd "$(dirname "$0")/.." && pwd)
prefix=$root/.assets/$version

if [ -n "${KUBEBUILDER_ASSETS:-}" ]; then
	cd "$KUBEBUILDER_ASSETS" && pwd
elif [ -e "$prefix/complete" ]; then
	echo "$prefix/bin"
elif command -v micromamba >/dev/null; then
	echo "Fetching Kubernetes $version from conda-forge" >&2
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
		"kubernetes-server=$version" "kubernetes-client=$version" etcd kubernetes-helm >&2
	touch "$prefix/complete"
	echo "$prefix/bin"
else
	# This has no kube-controller-manager, kube-scheduler or Helm: enough for make demo, but not for make test.
	go tool -modfile="$root/tools/go.mod" setup-envtest use "$version.x" --bin-dir "$root/.assets" -p path
fi
