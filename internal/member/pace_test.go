package member

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestACrowdedNamespacesChangesAreFoldedAndNoneIsLost(t *testing.T) {
	for rows, want := range map[int][]bool{crowded - 1: {true, true, false, true}, crowded: {true, false}} {
		synctest.Test(t, func(t *testing.T) {
			var p pacer
			var mu sync.Mutex
			var told []bool
			for _, minor := range []bool{true, true, false, true} {
				p.tell("shop", minor, rows, func(_ string, minor bool) {
					mu.Lock()
					defer mu.Unlock()
					told = append(told, minor)
				})
			}
			time.Sleep(3 * maxPace)
			synctest.Wait()
			NewWithT(t).Expect(told).To(Equal(want))
			NewWithT(t).Expect(p.held).To(BeEmpty())
		})
	}
}
