package operation

import (
	"context"
	"fmt"

	v1 "driftguard.io/driftguard/api/v1"
	"driftguard.io/driftguard/guard/rules"
	"driftguard.io/driftguard/internal/remember"
)

// fence zeroes a cluster that a forced move or a promotion left running.
func (p *pass) fence(ctx context.Context) error {
	err := p.tryFence(ctx)
	p.world.ShowFence(err)
	return err
}

func (p *pass) tryFence(ctx context.Context) error {
	fenced := p.instance.FencedCluster
	if fenced == "" {
		return nil
	}
	samples := p.world.Sample(ctx, remember.Focus{})
	safe, unsafe := samples.Of(fenced).Zeroable()
	if !p.instance.FenceActs(samples) || len(safe) == 0 {
		return nil
	}
	if err := p.zero(ctx, fenced, safe); err != nil {
		return err
	}
	message := fmt.Sprintf("%s was running, and is scaled to zero", fenced)
	if len(unsafe) > 0 {
		message += fmt.Sprintf(" but for %s, which may still be writing", rules.List(unsafe))
	}
	p.world.Announce(v1.ReasonFenced, message)
	return nil
}
