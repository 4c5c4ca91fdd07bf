package drift

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

func TestWhatCountsAsReplaced(t *testing.T) {
	type namespaces = map[string]types.UID
	was := Sample{Namespaces: namespaces{"a": "1", "b": "2", "later": ""}, UIDs: []types.UID{"web", "worker"}}.Footprint()
	crowd := []types.UID{"web"}
	for n := range 100 {
		crowd = append(crowd, types.UID(fmt.Sprint(n)))
	}
	for name, row := range map[string]struct {
		now  Sample
		want bool
	}{
		"one workload left, among many new": {Sample{Namespaces: was.Namespaces, UIDs: crowd}, false},
		"a namespace that has appeared":     {Sample{Namespaces: namespaces{"a": "1", "b": "2", "later": "3"}, UIDs: crowd}, false},
		"a namespace taken out of scope":    {Sample{Namespaces: namespaces{"a": "1"}, UIDs: []types.UID{"other"}}, false},
		"a namespace that is gone":          {Sample{Namespaces: namespaces{"a": "1", "b": "", "later": ""}, UIDs: crowd}, true},
		"a namespace made anew":             {Sample{Namespaces: namespaces{"a": "1", "b": "9", "later": ""}, UIDs: crowd}, true},
		"every workload made anew":          {Sample{Namespaces: was.Namespaces, UIDs: crowd[1:]}, true},
		"no workload":                       {Sample{Namespaces: was.Namespaces}, true},
	} {
		NewWithT(t).Expect(row.now.Replaces(was)).To(Equal(row.want), name)
	}
}
