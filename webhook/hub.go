package webhook

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/remember"
)

// The match conditions of these entries are in config/webhook/conditions.yaml.
//
// +kubebuilder:webhookconfiguration:mutating=false,name=driftguard-hub
// +kubebuilder:webhook:name=operations.driftguard.io,path=/hub/operations,groups=driftguard.io,versions=v1,resources=disasteroperations,verbs=create;delete,mutating=false,failurePolicy=fail,sideEffects=NoneOnDryRun,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=rehearsals.driftguard.io,path=/hub/rehearsals,groups=driftguard.io,versions=v1,resources=disasteroperations,verbs=create,mutating=false,failurePolicy=fail,sideEffects=None,timeoutSeconds=30,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=instances.driftguard.io,path=/hub/instances,groups=driftguard.io,versions=v1,resources=disasterinstances,verbs=create;update;delete,mutating=false,failurePolicy=fail,sideEffects=NoneOnDryRun,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=deleted-instances.driftguard.io,path=/hub/instances,groups=driftguard.io,versions=v1,resources=disasterinstances,verbs=delete,mutating=false,failurePolicy=ignore,sideEffects=NoneOnDryRun,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=status.driftguard.io,path=/hub/status,groups=driftguard.io,versions=v1,resources=disasterinstances/status;disasteroperations/status,verbs=update,mutating=false,failurePolicy=fail,sideEffects=None,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=in-use.driftguard.io,path=/hub/in-use,groups=driftguard.io,versions=v1,resources=disasterconfigs;memberclusters,verbs=delete,mutating=false,failurePolicy=fail,sideEffects=None,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=kinds.driftguard.io,path=/hub/kinds,groups=driftguard.io,versions=v1,resources=workloadkinds,verbs=create;update;delete,mutating=false,failurePolicy=fail,sideEffects=None,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system
// +kubebuilder:webhook:name=sync-jobs.driftguard.io,path=/hub/jobs,groups=batch,versions=v1,resources=jobs,verbs=create,mutating=false,failurePolicy=fail,sideEffects=NoneOnDryRun,timeoutSeconds=5,admissionReviewVersions=v1,serviceName=driftguard-webhook,serviceNamespace=disaster-system

// Hub admits driftguard's own kinds, and the Jobs of sync CronJobs.
type Hub struct {
	*Gate

	Objects   *hub.Source
	Store     *remember.Store
	Rehearser Rehearser
	// Identity is the manager's user name on the hub.
	Identity string
}

// Register adds the routes that the hub calls.
func (h *Hub) Register(server webhook.Server) {
	server.Register("/hub/operations", h.Serve(h.operation))
	server.Register("/hub/rehearsals", h.rehearsals())
	server.Register("/hub/instances", h.Serve(h.instance))
	server.Register("/hub/status", h.Serve(h.status))
	server.Register("/hub/in-use", h.Serve(h.inUse))
	server.Register("/hub/kinds", h.Serve(h.kind))
	server.Register("/hub/jobs", h.Serve(h.job))
}

// status sees the manager's own writes only if it runs under another identity than the manifests expect.
func (h *Hub) status(_ context.Context, req admission.Request) admission.Response {
	if req.UserInfo.Username == h.Identity {
		return admission.Allowed("")
	}
	return refuse("writing the status of "+req.Kind.Kind+" "+req.Name,
		"only the manager writes it. To correct the roles, after a restore for one, run: kubectl driftguard repair INSTANCE --to CLUSTER")
}

func (h *Hub) elsewhere(what string) admission.Response {
	return refuse(what, "instances and operations live in the manager's namespace, since write access there is the DR-admin privilege. Create it with: -n %s", h.Objects.Namespace)
}
