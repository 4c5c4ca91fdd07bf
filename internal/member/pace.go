package member

import (
	"sync"
	"time"
)

// Whoever hears of a change samples the whole namespace. Told of each of n changes, it would take quadratic time.
const (
	// crowded is the number of workloads of one kind from which a namespace's changes are paced.
	crowded    = 100
	pacePerRow = 250 * time.Microsecond
	maxPace    = time.Second
)

// pacer passes a crowded namespace's first change on at once, and folds those that follow it closely into one. The zero value is ready.
type pacer struct {
	mu sync.Mutex
	// held has an entry while a namespace's pause lasts.
	held map[string]*folded
}

type folded struct{ changed, major bool }

func (p *pacer) tell(namespace string, minor bool, rows int, changed func(namespace string, minor bool)) {
	if rows < crowded || !p.hold(namespace, minor, rows, changed) {
		changed(namespace, minor)
	}
}

// hold reports whether the change falls into a pause. If it does not, it starts one.
func (p *pacer) hold(namespace string, minor bool, rows int, changed func(string, bool)) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f := p.held[namespace]; f != nil {
		f.changed, f.major = true, f.major || !minor
		return true
	}
	if p.held == nil {
		p.held = map[string]*folded{}
	}
	p.held[namespace] = &folded{}
	time.AfterFunc(min(maxPace, time.Duration(rows)*pacePerRow), func() {
		p.mu.Lock()
		f := p.held[namespace]
		delete(p.held, namespace)
		p.mu.Unlock()
		if f.changed {
			p.tell(namespace, !f.major, rows, changed)
		}
	})
	return false
}
