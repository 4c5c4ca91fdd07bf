// Package bench measures driftguard against its baselines, side by side in one
// run on real API servers. It runs only with BENCH set, as make bench does. A
// missed target fails the run, once everything has been measured and printed.
package bench

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	. "driftguard.io/driftguard/test/harness"
)

var (
	ctx     = context.Background()
	env     Env
	results = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	missed  []string
)

func TestBench(t *testing.T) {
	if os.Getenv("BENCH") == "" {
		t.Skip("make bench runs this")
	}
	fmt.Fprintln(results, "\nWHAT\tMEASURED\tAGAINST\tRATIO\tTARGET\t")
	Run(t, "benchmark")
	_ = results.Flush()
	for _, what := range missed {
		t.Errorf("missed the target for: %s", what)
	}
}

func compare(what string, measured, against time.Duration, target float64) {
	ratio := float64(measured) / float64(against)
	fmt.Fprintf(results, "%s\t%v\t%v\t%.2fx\t%.2fx\t%s\n", what, measured.Round(10*time.Microsecond), against.Round(10*time.Microsecond), ratio, target, judge(what, ratio <= target))
}

// relate prints a ratio that has no target.
func relate(what string, measured, against time.Duration) {
	fmt.Fprintf(results, "%s\t%v\t%v\t%.2fx\t\t\n", what, measured.Round(10*time.Microsecond), against.Round(10*time.Microsecond), float64(measured)/float64(against))
}

// note prints a figure that has no target.
func note(what, measured, against string) {
	fmt.Fprintf(results, "%s\t%s\t%s\t\t\t\n", what, measured, against)
}

// require prints a figure whose target is no ratio.
func require(what, measured, against, target string, met bool) {
	fmt.Fprintf(results, "%s\t%s\t%s\t\t%s\t%s\n", what, measured, against, target, judge(what, met))
}

func judge(what string, met bool) string {
	if met {
		return "met"
	}
	missed = append(missed, what)
	return "MISSED"
}

type timings []time.Duration

func (t *timings) time(do func()) {
	start := time.Now()
	do()
	*t = append(*t, time.Since(start))
}

func (t *timings) median() time.Duration {
	return slices.Sorted(slices.Values(*t))[len(*t)/2]
}

func parallel(from, to int, do func(n int) error) {
	var group errgroup.Group
	group.SetLimit(16)
	for n := from; n < to; n++ {
		group.Go(func() error { return do(n) })
	}
	Expect(group.Wait()).To(Succeed())
}
