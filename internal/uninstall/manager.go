package uninstall

import (
	"context"
	"fmt"
	"slices"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/internal/member"
)

const (
	deployment = "driftguard"
	// stopTimeout is well past the pods' grace period, and within Helm's default of five minutes.
	stopTimeout = 2 * time.Minute
)

// stopManager comes first, because a running manager restores a deleted configuration.
func (u *Uninstaller) stopManager(ctx context.Context) error {
	namespace := u.Namespace
	answer, err := member.ScaleDeployment(ctx, u.Hub, v1.Workload{WorkloadRef: v1.WorkloadRef{Kind: v1.KindDeployment, Namespace: namespace, Name: deployment}})
	if apierrors.IsNotFound(err) {
		fmt.Fprintf(u.Out, "There is no Deployment %s/%s to stop.\n", namespace, deployment)
		return nil
	}
	if err != nil {
		return err
	}
	scale, ok := answer.(*autoscalingv1.Scale)
	if !ok {
		return fmt.Errorf("the hub answered the scale of %s with a %T", deployment, answer)
	}
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, stopTimeout, true, func(ctx context.Context) (bool, error) {
		pods, err := u.Hub.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: scale.Status.Selector})
		if err != nil {
			return false, err
		}
		return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return mayRun(&pod, time.Now()) }), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the pods %s in %s to go: %w", scale.Status.Selector, namespace, err)
	}
	fmt.Fprintln(u.Out, "The manager has stopped.")
	return nil
}

// mayRun is false past a pod's grace period: on a dead node it would stay listed for ever.
func mayRun(pod *corev1.Pod, now time.Time) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	return pod.DeletionTimestamp == nil || now.Before(pod.DeletionTimestamp.Time)
}
