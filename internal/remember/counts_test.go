package remember

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
)

func primary(db, web int32) drift.Sample {
	return drift.Sample{Workloads: []v1.Workload{
		{WorkloadRef: v1.WorkloadRef{Kind: v1.KindStatefulSet, Namespace: "shop", Name: "db"}, Replicas: db},
		{WorkloadRef: v1.WorkloadRef{Kind: v1.KindDeployment, Namespace: "shop", Name: "web"}, Replicas: web},
	}}
}

func TestAZeroCountsOnlyAfterADayOfMatchingRoles(t *testing.T) {
	const matched, drifted = v1.ReasonExpectedRoleMatched, v1.ReasonBothStandby
	var counts Counts
	for _, step := range []struct {
		hour    time.Duration
		sample  drift.Sample
		verdict v1.Reason
		want    []v1.Workload
	}{
		{0, primary(1, 3), matched, primary(1, 3).Running()},
		{1, primary(0, 5), matched, primary(1, 5).Running()},
		{2, primary(0, 0), drifted, primary(1, 5).Running()},
		{50, primary(0, 0), drifted, primary(1, 5).Running()},
		{51, drift.Sample{Err: errors.New("lost")}, v1.ReasonCheckFailed, primary(1, 5).Running()},
		{52, primary(0, 2), matched, primary(1, 2).Running()},
		{75, primary(0, 2), matched, primary(1, 2).Running()},
		{76, primary(0, 2), matched, primary(0, 2).Running()},
	} {
		now := time.Unix(0, 0).Add(step.hour * time.Hour)
		counts = counts.after(step.sample, step.verdict, now)
		NewWithT(t).Expect(counts.Replicas()).To(Equal(step.want), "hour %d", step.hour)
		if step.hour == 75 {
			NewWithT(t).Expect(counts.untilForgetting(now)).To(Equal(time.Hour))
		}
	}
}

func TestStoredFormats(t *testing.T) {
	g := NewWithT(t)
	stored, err := parseKey(countsKey, `{"version":1,"updated":"2026-01-02T03:04:05Z","workloads":[
		{"kind":"StatefulSet","namespace":"shop","name":"db","replicas":1,"zeroSince":"2026-01-02T03:04:05Z"},
		{"kind":"Deployment","namespace":"shop","name":"web","replicas":3}]}`)
	g.Expect(err).NotTo(HaveOccurred())
	counts := stored.Counts
	g.Expect(counts.Replicas()).To(Equal(primary(1, 3).Workloads))
	g.Expect(counts.Workloads[0].ZeroSince.Time).To(BeTemporally("==", counts.Updated))

	for _, key := range []string{countsKey, recordKey, promotionKey} {
		_, err = parseKey(key, `{"version":2,"workloads":{}}`)
		g.Expect(err).To(MatchError(errNewerFormat))
	}
}

func parseKey(key, text string) (Copy, error) {
	return parse(&corev1.ConfigMap{Data: map[string]string{key: text}})
}
