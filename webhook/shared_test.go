package webhook

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestRequestsShareAReadButNeverOneThatBeganBeforeThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s shared[int32]
		var stored, reads atomic.Int32
		read := func(context.Context) (int32, error) {
			reads.Add(1)
			defer time.Sleep(100 * time.Millisecond)
			return stored.Load(), nil
		}
		var wg sync.WaitGroup
		for range 30 {
			written := stored.Add(1)
			wg.Go(func() { NewWithT(t).Expect(s.read(t.Context(), "shop", read)).To(BeNumerically(">=", written)) })
			time.Sleep(time.Millisecond)
		}
		wg.Wait()
		NewWithT(t).Expect(reads.Load()).To(BeNumerically("<=", 3))
	})
}
