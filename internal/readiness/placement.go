package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// placedPod is what matters of a pod to those that are scheduled after it.
type placedPod struct {
	namespace, node string
	labels          map[string]string
	requests        corev1.ResourceList
	repels          []corev1.PodAffinityTerm
	hostPorts       []string
}

func place(pod *corev1.Pod, node string) placedPod {
	p := placedPod{namespace: pod.Namespace, node: node, labels: pod.Labels, requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})}
	p.requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		p.repels = a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	for _, c := range pod.Spec.Containers {
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				p.hostPorts = append(p.hostPorts, fmt.Sprint(cmp.Or(port.Protocol, corev1.ProtocolTCP), port.HostPort))
			}
		}
	}
	return p
}

// layout is the standby's nodes while pods are placed on them, as the scheduler's filters would allow.
type layout struct {
	nodes  []corev1.Node
	byName map[string]*corev1.Node
	pods   []placedPod
	// used is nil when only constraints count, and every node is taken to be empty.
	used map[string]corev1.ResourceList
}

func newLayout(nodes []corev1.Node, pods []placedPod, countUse bool) *layout {
	l := &layout{nodes: nodes, byName: map[string]*corev1.Node{}}
	for n := range nodes {
		l.byName[nodes[n].Name] = &nodes[n]
	}
	if countUse {
		l.used = map[string]corev1.ResourceList{}
	}
	for _, pod := range pods {
		if l.byName[pod.node] != nil {
			l.add(pod)
		}
	}
	return l
}

func (l *layout) add(pod placedPod) {
	l.pods = append(l.pods, pod)
	if l.used != nil {
		l.used[pod.node] = plus(l.used[pod.node], pod.requests, 1)
	}
}

// plus returns sum with a multiple of another list added.
func plus(sum, list corev1.ResourceList, times int32) corev1.ResourceList {
	if sum == nil {
		sum = corev1.ResourceList{}
	}
	for name, quantity := range list {
		total, product := sum[name].DeepCopy(), quantity.DeepCopy()
		product.Mul(int64(times))
		total.Add(product)
		sum[name] = total
	}
	return sum
}

// misfit is a workload with replicas that no node takes.
type misfit struct {
	raise

	placed int32
	why    string
}

// placeAll goes round until nothing more fits, since a pod may have to follow another. The largest go first.
func (l *layout) placeAll(raises []raise) []misfit {
	var waiting []misfit
	for _, r := range raises {
		waiting = append(waiting, misfit{raise: r})
	}
	slices.SortStableFunc(waiting, func(a, b misfit) int {
		x, y := place(a.pod(), "").requests, place(b.pod(), "").requests
		return cmp.Or(y.Cpu().Cmp(*x.Cpu()), y.Memory().Cmp(*x.Memory()))
	})
	for progress := true; progress; {
		progress = false
		for n := range waiting {
			for w := &waiting[n]; w.placed < w.count; w.placed++ {
				w.why = l.placeOne(w.pod())
				if w.why != "" {
					break
				}
				progress = true
			}
		}
	}
	return slices.DeleteFunc(waiting, func(m misfit) bool { return m.placed == m.count })
}

// placeOne puts a pod on the node with the most free CPU that takes it, much as the scheduler would, or else says what rules the nodes out.
func (l *layout) placeOne(pod *corev1.Pod) string {
	if len(pod.Spec.SchedulingGates) > 0 {
		// Whoever lifts the gate may also change the pod, so there is nothing to judge.
		return ""
	}
	filters, reasons := l.filters(pod), map[string]bool{}
	free := func(node *corev1.Node) int64 {
		used := l.used[node.Name]
		return node.Status.Allocatable.Cpu().MilliValue() - used.Cpu().MilliValue()
	}
	var best *corev1.Node
	for n := range l.nodes {
		node := &l.nodes[n]
		if at := slices.IndexFunc(filters, func(f filter) bool { return !f.passes(node) }); at >= 0 {
			reasons[filters[at].name] = true
		} else if best == nil || free(node) > free(best) {
			best = node
		}
	}
	if best != nil {
		l.add(place(pod, best.Name))
		return ""
	}
	return cmp.Or(strings.Join(slices.Sorted(maps.Keys(reasons)), ", "), "there are no nodes")
}
