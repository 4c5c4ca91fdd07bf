package remember

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/drift"
	"driftguard.io/driftguard/guard/rules"
)

func primary(db, web int32) drift.Sample {
	return drift.Sample{Workloads: []v1.Workload{
		{WorkloadRef: v1.WorkloadRef{Kind: v1.KindStatefulSet, Namespace: "shop", Name: "db"}, Replicas: db},
		{WorkloadRef: v1.WorkloadRef{Kind: v1.KindDeployment, Namespace: "shop", Name: "web"}, Replicas: web},
	}}
}

var shop = rules.Instance{}.Seed(v1.DisasterConfigSpec{SourceCluster: "east", TargetCluster: "west"})

func TestWhatIsUnstartedIsNeverForgotten(t *testing.T) {
	var counts Counts
	owing := shop
	owing.Unstarted = primary(1, 0).Running()
	for day := range 3 {
		counts = counts.after(owing, drift.Samples{"east": primary(0, 3), "west": primary(0, 0)}, time.Unix(0, 0).AddDate(0, 0, day))
	}
	NewWithT(t).Expect(counts.Replicas()).To(Equal(primary(1, 3).Workloads))
}

func TestWhatNeitherMemberHasIsMarkedAndKept(t *testing.T) {
	g, onlyWeb := NewWithT(t), func(replicas int32) drift.Sample { return drift.Sample{Workloads: primary(0, replicas).Workloads[1:]} }
	counts := Counts{}.after(shop, drift.Samples{"east": primary(1, 3), "west": primary(0, 0)}, time.Now())
	for _, step := range []struct {
		east, west drift.Sample
		removed    int
	}{{onlyWeb(3), primary(0, 0), 0}, {onlyWeb(3), onlyWeb(0), 1}, {onlyWeb(3), drift.Sample{Err: errors.New("lost")}, 1}, {onlyWeb(3), primary(0, 0), 0}} {
		east := step.east
		east.Remembered = counts.Memory()
		counts = counts.after(shop, drift.Samples{"east": east, "west": step.west}, time.Now())
		g.Expect(counts.Memory().Removed).To(HaveLen(step.removed))
		g.Expect(counts.Replicas()).To(Equal(primary(1, 3).Workloads))
	}
}

func TestAZeroCountsOnlyAfterADayOfMatchingRoles(t *testing.T) {
	var counts Counts
	for _, step := range []struct {
		hour   time.Duration
		sample drift.Sample
		want   []v1.Workload
	}{
		{0, primary(1, 3), primary(1, 3).Running()},
		{1, primary(0, 5), primary(1, 5).Running()},
		{2, primary(0, 0), primary(1, 5).Running()},
		{50, primary(0, 0), primary(1, 5).Running()},
		{51, drift.Sample{Err: errors.New("lost")}, primary(1, 5).Running()},
		{52, primary(0, 2), primary(1, 2).Running()},
		{75, primary(0, 2), primary(1, 2).Running()},
		{76, primary(0, 2), primary(0, 2).Running()},
	} {
		now := time.Unix(0, 0).Add(step.hour * time.Hour)
		counts = counts.after(shop, drift.Samples{"east": step.sample, "west": primary(0, 0)}, now)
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
