package testudo

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// Each of these is a step of a way out. A cluster's name is taken for that of its context. None asks a question,
// which would swallow the next line of a pasted block.

func step(purpose, format string, args ...any) []v1.Remedy {
	return []v1.Remedy{{Purpose: purpose, Command: fmt.Sprintf(format, args...)}}
}

// nameOr keeps text from a status that has no schema out of a command.
func nameOr[T ~string](name T, fallback string) string {
	if len(validation.IsDNS1123Subdomain(string(name))) > 0 {
		return fallback
	}
	return string(name)
}

func (s situation) override() []v1.Remedy {
	return step("lift driftguard's refusals", "%s --yes", rules.Remedy{Override: true}.Command(s.Instance))
}

func (s situation) endOverride() []v1.Remedy {
	return step("guard it again", "kubectl driftguard override %s --end -n %s --yes", s.Name, s.Namespace)
}

func (s situation) pauseSync() []v1.Remedy {
	return step(fmt.Sprintf("keep the schedule from overwriting %s", s.SecondaryCluster),
		`kubectl -n %s patch datasync/%s resourcesync/%s --type merge -p '{"spec":{"paused":true}}'`,
		s.Namespace, nameOr(s.own.Status.DataSyncName, "dr-ds-"+s.Name), nameOr(s.own.Status.ResourceSyncName, "dr-rs-"+s.Name))
}

// dropSyncs comes before an override, which would let a sync go ahead that the lock has held up.
func (s situation) dropSyncs() []v1.Remedy {
	if len(s.Waiting) == 0 {
		return nil
	}
	return step(fmt.Sprintf("withdraw the syncs that are waiting to overwrite %s", s.SecondaryCluster),
		"kubectl -n %s delete disasteroperations.%s %s --ignore-not-found", s.Namespace, KindOperation.GVK().Group, strings.Join(s.Waiting, " "))
}

// send creates an operation. options continues the JSON of its spec.
func (s situation) send(kind v1.OperationType, options string) []v1.Remedy {
	return step("send Testudo the "+string(kind),
		`echo '{"apiVersion":%q,"kind":%q,"metadata":{"generateName":"%s-"},"spec":{"instanceName":%q,"operationType":%q%s}}' | kubectl -n %s create -f -`,
		KindOperation.GVK().GroupVersion(), KindOperation, kind, s.Name, kind, options, s.Namespace)
}

func (s situation) await(purpose, field, value string) []v1.Remedy {
	return step(purpose, "kubectl -n %s wait disasterinstances.%s/%s --for=jsonpath='{.status.%s}'=%s --timeout=10m", s.Namespace, KindInstance.GVK().Group, s.Name, field, value)
}

func (s situation) awaitState(state v1.State) []v1.Remedy {
	return s.await("wait for Testudo, which looks once a minute", "fsmState", string(state))
}

func (s situation) awaitDrift() []v1.Remedy {
	return s.await("wait until Testudo has seen the drift", "reason", string(v1.ReasonRoleDriftDetected))
}

func (s situation) awaitPrimary(cluster v1.ClusterName) []v1.Remedy {
	return s.await("wait for the move", "primaryCluster", nameOr(cluster, "CLUSTER"))
}

func (s situation) awaitMove() []v1.Remedy {
	if s.ActiveOperation == nil {
		return step("it leaves the state by itself", "kubectl -n %s get disasterinstances.%s/%s", s.Namespace, KindInstance.GVK().Group, s.Name)
	}
	return step("see how far it is", "kubectl -n %s describe disasteroperations.%s/%s", s.Namespace, KindOperation.GVK().Group, s.ActiveOperation.Name)
}

// mendConfig comes first in a ConfigError, in which Testudo runs no move.
func (s situation) mendConfig() []v1.Remedy {
	if s.own.Status.FSMState != stateConfigError {
		return nil
	}
	return step("mend what this names, so that Testudo leaves ConfigError", "kubectl describe disasterconfigs.%s/%s", KindConfig.GVK().Group, nameOr(s.own.Spec.Config, "CONFIG"))
}

func scale(cluster v1.ClusterName, workloads []v1.Workload, purpose string) (steps []v1.Remedy) {
	for _, command := range (rules.Batch{Workloads: workloads}).Commands(nil, v1.ClusterName(nameOr(cluster, "CONTEXT"))) {
		steps = append(steps, step(purpose, "%s", command)...)
	}
	return steps
}
