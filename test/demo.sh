#!/usr/bin/env bash
# Plays role drift on a sandbox of its own. Every command and its output is real,
# and a step that goes otherwise ends the demo with a non-zero status.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'bin/sandbox down "$scratch/sandbox"; rm -rf "$scratch"' EXIT
export KUBECONFIG=$scratch/sandbox/kubeconfig KUBECACHEDIR=$scratch/cache PATH=$PWD/bin:$PATH

say() { printf '\n# %s\n' "$*"; }

# step STATUS TEXT COMMAND... runs a command that must exit with STATUS and print TEXT.
step() {
	local want=$1 text=$2 status=0
	shift 2
	printf '$ %s\n' "$*"
	"$@" 2>&1 | tee "$scratch/output" || status=$?
	if [ "$status" != "$want" ] || ! grep -qF -- "$text" "$scratch/output"; then
		echo "The demo expected exit status $want and the text: $text" >&2
		exit 1
	fi
}
ok() { step 0 "$@"; }
refused() { step 1 "$@"; }

# shows STATE REASON waits for the instance, and prints it.
shows() {
	local path
	for path in "{.status.fsmState}=$1" "{.status.conditions[?(@.type==\"RoleDrift\")].reason}=$2"; do
		kubectl -n disaster-system wait di/shop --timeout=20s --for=jsonpath="$path" >/dev/null
	done
	ok "$2" kubectl -n disaster-system get di
}

say "Starting three API servers and the manager"
SOURCE=driftguard CONTROLLERS=stand-in bin/sandbox up "$scratch/sandbox" >/dev/null
ok east kubectl get memberclusters

say "The shop runs on east and waits at zero on west"
for side in east:3 west:0; do
	ok created kubectl --context "${side%:*}" create namespace shop
	ok created kubectl --context "${side%:*}" -n shop create deployment web --image=shop:1 --replicas="${side#*:}"
done
ok created kubectl apply -f config/samples/instance.yaml
kubectl -n disaster-system wait di/shop --timeout=20s --for=condition=Enforcing >/dev/null
shows Protected ExpectedRoleMatched

say "BothStandby: somebody scales the primary to zero"
ok Warning kubectl --context east -n shop scale deployment web --replicas=0
shows Failed BothStandby

say "A failover is refused, and so is waking the standby"
refused BothStandby kubectl create -f config/samples/failover.yaml
refused BothStandby kubectl --context west -n shop scale deployment web --replicas=3

say "Scaling the primary back is admitted, and the instance recovers by itself"
ok scaled kubectl --context east -n shop scale deployment web --replicas=3
shows Protected ExpectedRoleMatched

say "RoleReversed: somebody fails over by hand"
ok Warning kubectl --context west -n shop scale deployment web --replicas=3
ok Warning kubectl --context east -n shop scale deployment web --replicas=0
shows Failed RoleReversed

say "Starting a second writer on east is refused, but a new image is not"
refused RoleReversed kubectl --context east -n shop scale deployment web --replicas=3
ok updated kubectl --context west -n shop set image deployment/web shop=shop:2

say "One command shows the cause and the ways out"
ok "What you can do" kubectl driftguard explain shop

say "A repair settles the reversal"
ok "is done" kubectl driftguard repair shop --to east --yes
shows Protected ExpectedRoleMatched

say "A planned failover, and protection in the new direction"
ok Skeleton kubectl driftguard preflight shop
ok "west is the primary" kubectl driftguard failover shop --yes
shows Active ExpectedRoleMatched
ok "is done" kubectl driftguard reprotect shop --yes
ok Protected kubectl driftguard status
ok Completed kubectl -n disaster-system get do

say "Every step went as expected"
