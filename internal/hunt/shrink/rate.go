package shrink

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/results"
)

// Rate is how often runs of one scenario showed the failure.
type Rate struct {
	Runs int `json:"runs"`
	Hits int `json:"hits"`
	// Inconclusive counts the other runs that proved nothing.
	Inconclusive int `json:"inconclusive"`
}

func (r Rate) String() string {
	text := fmt.Sprintf("%d of %d runs", r.Hits, r.Runs)
	if r.Inconclusive > 0 {
		text += fmt.Sprintf(" (%d of the others proved nothing)", r.Inconclusive)
	}
	return text
}

// chance errs low, since so few runs never show that a failure is certain.
func (r Rate) chance() float64 { return float64(r.Hits) / float64(r.Runs+1) }

// triesFor is how many runs show a failure of that chance nine times in ten.
func triesFor(chance float64) int {
	return min(max(int(math.Ceil(math.Log(0.1)/math.Log(1-chance))), 3), 30)
}

// A hit is a saved run that showed the failure.
type hit struct {
	// draft is what was run.
	draft   draft
	dir     string
	result  *results.Result
	symptom hunt.Symptom
}

// same gives every run the draft's own seed.
func same(d draft) func(int) draft { return func(int) draft { return d } }

// reseeded gives about half of the runs new seeds. A cut changes what a seed plans, so
// with one seed alone a failure that needs a rare request would come or go by luck.
func (s *search) reseeded(d draft) func(int) draft {
	return func(run int) draft {
		if run%2 == 0 && run != 2 {
			return d
		}
		seed := *d.scenario.Seed%1e9 + uint64(s.runDirs)
		if other, valid := s.loader.load(d.root, assignment(strconv.FormatUint(seed, 10), "seed")); valid {
			return other
		}
		return d
	}
}

// measure runs drafts until enough runs have hit, or the most have been made. Runs
// under way by then still count, and those that ctx cuts short do not. It keeps the
// directory of the first hit, which is nil if there was none.
func (s *search) measure(ctx context.Context, drafts func(run int) draft, enough, most int) (rate Rate, first *hit) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	started := 0
	next := func() (d draft, dir string, more bool) {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() != nil || rate.Hits >= enough || started >= most {
			return d, "", false
		}
		started++
		s.runDirs++
		return drafts(started - 1), filepath.Join(s.scratch, fmt.Sprintf("run-%d", s.runDirs)), true
	}
	for range s.Parallel {
		workers.Go(func() {
			for d, dir, more := next(); more; d, dir, more = next() {
				start := time.Now()
				result, err := s.Run(ctx, []byte(d.source), dir)
				mu.Lock()
				if ctx.Err() == nil {
					s.summary.Runs++
					s.lastRun = time.Since(start)
					first = cmp.Or(first, s.judge(&rate, d, dir, result, err))
				}
				keep := first != nil && first.dir == dir
				mu.Unlock()
				if !keep {
					_ = os.RemoveAll(dir) // All of scratch goes in the end.
				}
			}
		})
	}
	workers.Wait()
	return rate, first
}

// judge counts a run, and notes what it showed in place of the failure.
func (s *search) judge(rate *Rate, d draft, dir string, result *results.Result, err error) *hit {
	rate.Runs++
	symptoms := hunt.Symptoms(result, dir)
	if i := slices.IndexFunc(symptoms, s.Failure.matches); i >= 0 {
		rate.Hits++
		return &hit{d, dir, result, symptoms[i]}
	}
	for _, other := range symptoms {
		if !slices.Contains(s.summary.Others, other.Signature) {
			s.summary.Others = append(s.summary.Others, other.Signature)
		}
	}
	switch {
	case err != nil:
		rate.Inconclusive++
		s.summary.Doubt = err.Error()
	case result.Outcome == results.Inconclusive && len(result.Reasons) > 0:
		rate.Inconclusive++
		s.summary.Doubt = result.Reasons[0]
	}
	return nil
}
