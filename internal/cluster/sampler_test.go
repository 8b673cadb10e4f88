package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
)

// answers is a Source. Member i follows the member that it names, or is "silent"
// or "down".
type answers []string

func (a answers) Members() []control.Member {
	var members []control.Member
	for i := range a {
		members = append(members, control.Member{Name: fmt.Sprint("m", i)})
	}
	return members
}

func (a answers) Status(ctx context.Context, member string) (*history.Status, error) {
	switch answer := a[member[1]-'0']; answer {
	case "silent":
		<-ctx.Done()
		return nil, ctx.Err()
	case "down":
		return nil, errors.New("refused")
	default:
		return &history.Status{Leader: strings.TrimPrefix(answer, "-")}, nil
	}
}

func (a answers) Metrics(ctx context.Context, member string) (*history.Metrics, error) {
	_, err := a.Status(ctx, member)
	return &history.Metrics{}, err
}

// tally is a Recorder that counts samples by member and kind.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (*tally) Now() time.Duration { return 0 }

func (c *tally) Append(r history.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if sample := r.(*history.Sample); sample.Status != nil {
		c.counts[sample.Member+" status"]++
	} else {
		c.counts[sample.Member+" metrics"]++
	}
}

// expect checks the samples since the last call, which must all be of m2.
func (c *tally) expect(t *testing.T, statuses, metrics int) {
	t.Helper()
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	if want := (map[string]int{"m2 status": statuses, "m2 metrics": metrics}); !maps.Equal(c.counts, want) {
		t.Errorf("got %v, want %v", c.counts, want)
	}
	clear(c.counts)
}

func TestSampler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := &tally{counts: map[string]int{}}
		sampler := NewSampler(answers{"silent", "down", "m2"}, rec)
		sampler.Sample(t.Context())
		rec.expect(t, 1, 1)

		go sampler.Run(t.Context())
		time.Sleep(10*time.Second + time.Millisecond)
		rec.expect(t, 56, 11)

		sampler.Nudge()
		time.Sleep(time.Second)
		rec.expect(t, 41, 1)

		time.Sleep(4 * time.Second)
		rec.expect(t, 160, 4)
		time.Sleep(time.Second)
		rec.expect(t, 5, 1)
	})
}

// growing is a Source whose last member joins at a time.
type growing struct {
	answers
	joins time.Time
}

func (g growing) Members() []control.Member {
	if time.Now().Before(g.joins) {
		return g.answers[:len(g.answers)-1].Members()
	}
	return g.answers.Members()
}

func TestSamplerFollowsANewMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := &tally{counts: map[string]int{}}
		go NewSampler(growing{answers{"down", "down", "m2"}, time.Now().Add(10 * statusInterval)}, rec).Run(t.Context())
		time.Sleep(12*statusInterval + time.Millisecond)
		rec.expect(t, 3, 1)
	})
}

func TestNudgeBeforeRunNeitherBlocksNorIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rec := &tally{counts: map[string]int{}}
		sampler := NewSampler(answers{"down", "down", "m2"}, rec)
		sampler.Nudge()
		sampler.Nudge()
		if synctest.Wait(); len(rec.counts) > 0 {
			t.Errorf("a nudge appended %v", rec.counts)
		}
		go sampler.Run(t.Context())
		time.Sleep(4*nudgedInterval + time.Millisecond)
		rec.expect(t, 6, 1)
	})
}
