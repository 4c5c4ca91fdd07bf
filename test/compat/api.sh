#!/usr/bin/env bash
# Fails if the exported Go API has changed in a way that breaks programs written against a release.
set -euo pipefail
release=$1
cd "$(dirname "$0")/../.."
module=$(go list -m)
apidiff=$(go tool -n -modfile=tools/go.mod apidiff)

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
	echo "This clone lacks the release $release. Fetch it with: git fetch --unshallow" >&2
	exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git archive "$release" | tar -x -C "$scratch"
(cd "$scratch" && "$apidiff" -m -w api.export "$module")

breaks=$("$apidiff" -m -incompatible "$scratch/api.export" "$module" 2>"$scratch/log") || { cat "$scratch/log" >&2; exit 1; }
if [ -n "$breaks" ]; then
	printf 'The exported API breaks that of %s:\n%s\n' "$release" "$breaks" >&2
	exit 1
fi
echo "The exported API keeps that of $release."
