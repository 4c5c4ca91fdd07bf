package remember

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	v1 "driftguard.io/driftguard/api/v1"
)

const storedRecord = `{"version":1,"pair":{"east":"e","west":"w"},"namespaces":["shop"],"generation":9,"lastMove":8,
	"primary":"west","secondary":"east","base":"east","fenced":"east","secondaryHasRun":true}`

func TestWhomARecordIsAbout(t *testing.T) {
	type pair = map[v1.ClusterName]types.UID
	for name, row := range map[string]struct {
		pair      pair
		namespace string
		want      string
	}{
		"the same pair":          {pair{"east": "e", "west": "w"}, "shop", "west fences east"},
		"with one yet unread":    {pair{"east": "", "west": "w"}, "shop", "west fences east"},
		"under new names":        {pair{"one": "e", "two": "w"}, "shop", "two fences one"},
		"under swapped names":    {pair{"west": "e", "east": "w"}, "shop", "east fences west"},
		"with one rebuilt":       {pair{"east": "new", "west": "w"}, "shop", "west fences "},
		"with both rebuilt":      {pair{"east": "new", "west": "newer"}, "shop", "nobody"},
		"another pair":           {pair{"north": "n", "west": "w"}, "shop", "nobody"},
		"one cluster, two names": {pair{"east": "w", "north": ""}, "shop", "nobody"},
		"another application":    {pair{"east": "e", "west": "w"}, "blog", "nobody"},
	} {
		stored, err := parseKey(recordKey, storedRecord)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		got := "nobody"
		if kept := stored.memory(subject{row.pair, []string{row.namespace}}).Record; kept != nil {
			got = fmt.Sprintf("%s fences %s", kept.Primary, kept.Fenced)
		}
		NewWithT(t).Expect(got).To(Equal(row.want), name)
	}
}

func TestARecordThatMakesNoSenseIsDamaged(t *testing.T) {
	for _, text := range []string{
		"", "null", "[]",
		strings.Replace(storedRecord, `"base":"east"`, `"base":"north"`, 1),
		strings.Replace(storedRecord, `"secondary":"east"`, `"secondary":"west"`, 1),
		strings.Replace(storedRecord, `"generation":9`, `"generation":9223372036854775807`, 1),
	} {
		stored, err := parseKey(recordKey, text)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(stored.memory(subject{})).To(And(HaveField("Record", BeNil()), HaveField("Damaged", true)), text)
	}
}
