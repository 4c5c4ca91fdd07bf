package testudo

import (
	"fmt"
	"slices"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
)

// byHand turns remedies into what can be done beside Testudo, which has no repair: the override, and scaling by hand.
func byHand(i rules.Instance, remedies []rules.Remedy) []v1.Remedy {
	scale := func(purpose string, cluster v1.ClusterName, replicas string) v1.Remedy {
		return v1.Remedy{Purpose: purpose, Command: fmt.Sprintf("kubectl --context %s -n NS scale KIND/NAME --replicas=%s", cluster, replicas)}
	}
	override := rules.Remedy{Override: true}.Worded(i)
	raise := scale("raise the primary", i.PrimaryCluster, "N")
	switch {
	case i.Moving():
		override.Purpose = "or wait for its end"
		return []v1.Remedy{override}
	case slices.ContainsFunc(remedies, func(r rules.Remedy) bool { return r.RaiseOn != "" }):
		override.Purpose = "or admit anything"
		return []v1.Remedy{raise, override}
	case i.Locked():
		override.Purpose = "admit anything"
		raise.Purpose = "and raise the primary"
		return []v1.Remedy{
			override,
			{Purpose: fmt.Sprintf("then, to run on %s, send Testudo the failover or undo", i.SecondaryCluster)},
			scale(fmt.Sprintf("or, to run on %s, stop the secondary", i.PrimaryCluster), i.SecondaryCluster, "0"), raise,
		}
	case len(remedies) > 0:
		return []v1.Remedy{override}
	}
	return nil
}

// Advise implements fleet.Source.
func (*Source) Advise(i rules.Instance, remedies []rules.Remedy) string {
	return "The way out:" + rules.RemedyLines(byHand(i, remedies)...)
}
