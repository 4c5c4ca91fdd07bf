// Package sources lists every fleet.Source. The rest of driftguard knows them only by that interface.
package sources

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"

	"driftguard.io/driftguard/internal/fleet"
	"driftguard.io/driftguard/internal/hub"
	"driftguard.io/driftguard/internal/testudo"
)

// List holds the sources, driftguard's own first.
type List []fleet.Source

// All returns every source, with its flags added to a set.
func All(flags *pflag.FlagSet) List {
	list := List{&hub.Source{}, &testudo.Source{}}
	for _, source := range list {
		source.BindFlags(flags)
	}
	return list
}

// Names is for help texts.
func (l List) Names() string {
	names := make([]string, len(l))
	for n, source := range l {
		names[n] = source.Name()
	}
	return strings.Join(names, " or ")
}

// Named returns the source that --source names.
func (l List) Named(name string) (fleet.Source, error) {
	for _, source := range l {
		if source.Name() == name {
			return source, nil
		}
	}
	return nil, fmt.Errorf("--source is %q, but must be %s", name, l.Names())
}

// Served returns the first source whose kinds the hub has, and else the first of all.
func (l List) Served(kinds meta.RESTMapper) fleet.Source {
	for _, source := range l {
		if source.Served(kinds) {
			return source
		}
	}
	return l[0]
}
