package webhook

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"
)

// shared lets requests that wait side by side make one live read between them. The zero value is ready.
type shared[T any] struct{ flights singleflight.Group }

// read returns the result of a read that began after the call, so that it shows every write which had returned by then.
func (s *shared[T]) read(ctx context.Context, key string, read func(context.Context) (T, error)) (T, error) {
	type result struct {
		began time.Time
		value T
	}
	for asked := time.Now(); ; {
		flight := s.flights.DoChan(key, func() (any, error) {
			// Those who join later have later deadlines.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxBudget)
			defer cancel()
			began := time.Now()
			value, err := read(ctx)
			return result{began, value}, err
		})
		select {
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		case landed := <-flight:
			if r, _ := landed.Val.(result); !r.began.Before(asked) {
				return r.value, landed.Err
			}
		}
	}
}
