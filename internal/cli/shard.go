package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/internal/shards"
	"github.com/etcdbench/etcdbench/scenarios"
)

// shardFlags make a run one of several that share a load.
type shardFlags struct {
	shard, group, startAt string
	wait, hold            time.Duration
}

func (f *shardFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.shard, "shard", "", "with --endpoints, take share `I/N` of the load; I counts from 0")
	flags.DurationVar(&f.wait, "wait", 30*time.Second, "with --shard, wait up to `DURATION` for the other shards to be ready")
	flags.StringVar(&f.group, "group", "", "with --shard, wait only for shards that give the same `NAME`")
	flags.StringVar(&f.startAt, "start-at", "", "with --shard, start the load at `TIME`, such as 2030-01-31T12:00:00Z, and wait for no other shard")
	flags.DurationVar(&f.hold, "hold", 0, "with --shard, stay up to `DURATION` after the run, until etcdbench collect --release")
}

func parseShard(text string) (shard history.Shard, err error) {
	index, count, _ := strings.Cut(text, "/")
	if shard.Index, err = strconv.Atoi(index); err == nil {
		shard.Count, err = strconv.Atoi(count)
	}
	if err != nil || shard.Index < 0 || shard.Index >= shard.Count || shard.Count > shards.Most {
		return shard, fmt.Errorf("--shard is %q; write I/N with I from 0 to N-1 and N up to %d, as in 0/3, 1/3 and 2/3", text, shards.Most)
	}
	return shard, nil
}

// choose gives nil for a run that takes the whole load.
func (f *shardFlags) choose(cmd *cobra.Command, s *scenarios.Scenario, runs int) (shard *run.Shard, err error) {
	if !cmd.Flags().Changed("shard") {
		if name := firstGiven(cmd, "wait", "group", "start-at", "hold"); name != "" {
			err = fmt.Errorf("--%s is for a run that takes a share of a load; add --shard, or leave it out", name)
		}
		return nil, err
	}
	shard = &run.Shard{Patience: f.wait}
	switch shard.Shard, err = parseShard(f.shard); {
	case err != nil:
		return nil, err
	case !cmd.Flags().Changed("endpoints"):
		return nil, errors.New("--shard needs a cluster that all shards can reach; add --endpoints")
	case runs > 1:
		return nil, errors.New("--shard is for one run of one scenario; start the shards anew for each")
	case f.wait < 0 || f.wait > 24*time.Hour || f.hold < 0:
		return nil, errors.New("--wait takes a time from 0s to 24h, and --hold none below 0s")
	}
	if cmd.Flags().Changed("start-at") {
		if shard.StartAt, err = f.start(cmd); err != nil {
			return nil, err
		}
	}
	if _, err := s.Shard(shard.Shard); err != nil {
		return nil, err
	}
	source, err := s.Marshal()
	shard.Group = fmt.Sprintf("%d %q %s", shard.Count, f.group, shards.Plan(string(source)))
	return shard, err
}

func (f *shardFlags) start(cmd *cobra.Command) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, f.startAt)
	switch other := firstGiven(cmd, "wait", "group"); {
	case other != "":
		return at, fmt.Errorf("with --start-at a shard waits for no other, so --%s has no effect; keep one", other)
	case err != nil:
		return at, fmt.Errorf("--start-at is %q; write a date and time with its zone, such as %s", f.startAt, time.Now().UTC().Add(time.Minute).Format(time.RFC3339))
	case at.Before(time.Now()):
		return at, fmt.Errorf("--start-at has passed; it is now %s", time.Now().In(at.Location()).Format(time.RFC3339))
	}
	return at, nil
}
