package fleet

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"driftguard.io/driftguard/internal/member"
	"driftguard.io/driftguard/internal/topic"
)

// Board holds a note about each instance, from a part that may not write its status to the one that does. The zero value is ready.
type Board struct {
	Changes topic.Topic[member.Change]

	mu    sync.Mutex
	notes map[types.NamespacedName]string
}

// Post replaces an instance's note, and wakes the instance if that is news. The entry is nil once it is deleted.
func (b *Board) Post(key types.NamespacedName, entry *Entry, note string) {
	b.mu.Lock()
	if b.notes == nil {
		b.notes = map[types.NamespacedName]string{}
	}
	news := b.notes[key] != note
	b.notes[key] = note
	if note == "" {
		delete(b.notes, key)
	}
	b.mu.Unlock()
	if news && entry != nil {
		b.Changes.Publish(entry.Touch())
	}
}

// Note returns an instance's note, or nothing.
func (b *Board) Note(key types.NamespacedName) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.notes[key]
}
