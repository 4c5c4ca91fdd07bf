package workload

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const kubeVirt = "kubevirt.io"

// virtualMachine describes KubeVirt's VirtualMachines. An older one has spec.running, which cannot stand beside a run strategy.
var virtualMachine = &Kind{
	Alias: "virtualmachine", Name: "VirtualMachine", Resource: schema.GroupVersionResource{Group: kubeVirt, Version: "v1", Resource: "virtualmachines"},
	Stop: Stop{
		Field: []string{"spec", "runStrategy"}, Value: `"Halted"`, Replaces: "running",
		CEL: `(%[1]s.?spec.?running.orValue(false) == true || %[1]s.?spec.?runStrategy.orValue("Halted") != "Halted" ? 1 : 0)`,
	},
	View: func(object runtime.Object, w *Workload) {
		vm := as[machine](object)
		strategy := cmp.Or(vm.Spec.RunStrategy, "Halted")
		if vm.Spec.Running {
			strategy = "Always"
		}
		w.Replicas, w.Value = oneIf(strategy != "Halted"), encode(strategy)
		w.Stopped, w.Lingers = !vm.Status.Created, w.Replicas == 0 && vm.Status.Created
		w.Ready, w.Serving, w.Failure = oneIf(vm.Status.Ready), vm.Status.Ready, vm.Status.PrintableStatus
		if strategy == "Manual" {
			w.addHazard(Hazard{OnStop: true, Why: "has runStrategy: Manual, so the other side would not boot it", Fix: "set runStrategy to Always, RerunOnFailure or Halted"})
		}
	},
}

type machine struct {
	Spec struct {
		Running     bool   `json:"running"`
		RunStrategy string `json:"runStrategy"`
	} `json:"spec"`
	Status struct {
		Created         bool   `json:"created"`
		Ready           bool   `json:"ready"`
		PrintableStatus string `json:"printableStatus"`
	} `json:"status"`
}
