package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/etcdbench/etcdbench/history"
)

var restoreType = Type{
	Name:     "restore",
	Doc:      "Ends every member, gives each the data of an earlier snapshot, starts them and waits until they serve. What was written since the snapshot is lost.",
	Traits:   Traits{RemovesData: true, RestoresSnapshot: true},
	Defaults: func() Settings { return &restore{} },
}

type restore struct {
	wholeCluster
	From string `yaml:"from" doc:"The name of the snapshot fault whose last snapshot is restored. The default is the latest snapshot of any."`
	Bump int    `yaml:"bump" min:"0" max:"1000000000000" doc:"Adds this to the snapshot's revision and marks the sum as compacted, as etcdutl's --bump-revision and --mark-compacted do."`
}

func (*restore) needs() Need { return NeedProcesses | NeedRestores }

func (r *restore) validate(s Spec, env Env, report func(field, problem string)) {
	r.wholeCluster.validate(s, env, report)
	earlier := func(other Spec) bool {
		return other.Type == snapshotType.Name && other.At < s.At && other.onEvents() == s.onEvents() && (r.From == "" || r.From == other.name())
	}
	switch {
	case slices.ContainsFunc(env.Faults, earlier):
	case r.From == "":
		report("at", fmt.Sprintf("has no snapshot to restore; add a fault of type snapshot that starts before %v", s.At))
	default:
		report("from", fmt.Sprintf("restores %q, which is no snapshot that starts before %v; name one that does, or leave from out", r.From, s.At))
	}
}

func (s Spec) onEvents() bool { return s.Cluster == "events" }

func (r *restore) inject(ctx context.Context, t *target, at site) (effect, error) {
	control, ok := t.cluster.(Restores)
	if !ok {
		return effect{}, errors.New("this cluster cannot be restored")
	}
	t.backups.cluster.Lock()
	defer t.backups.cluster.Unlock()
	from, found := t.backups.latest(r.From)
	if !found {
		return effect{}, errors.New("no snapshot had been taken")
	}
	start := stopAll(ctx, t, control, at.members)
	err := r.replaceData(ctx, t, control, from, at.members)
	if err = errors.Join(err, start()); err != nil {
		return effect{}, err
	}
	evidence := fmt.Sprintf("the cluster serves again from %q, at revision %d", from.fault, from.Revision)
	if r.Bump > 0 {
		evidence += fmt.Sprintf(" bumped to %d", from.Revision+int64(r.Bump))
	}
	return effect{evidence: evidence}, control.AwaitRestored(ctx)
}

// stopAll kills the members, and returns what starts them again. One that cannot be
// killed has died already, or else the restore will refuse it.
func stopAll(ctx context.Context, t *target, control Processes, members []string) (start func() error) {
	// An interrupt must not leave a member in doubt.
	ctx = context.WithoutCancel(ctx)
	undos := make([]func(context.Context) error, len(members))
	var stopping sync.WaitGroup
	for i, member := range members {
		stopping.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, actionLimit)
			defer cancel()
			undos[i] = func(ctx context.Context) error { return control.Restart(ctx, member) }
			if e, err := silence(ctx, t, []string{member}, killed); err == nil {
				undos[i] = e.undo
			}
		})
	}
	stopping.Wait()
	return func() error { return together(members, func(i int, _ string) error { return undos[i](ctx) }) }
}

func (r *restore) replaceData(ctx context.Context, t *target, control Restores, from backup, members []string) error {
	ended, bump := t.rec.Now(), int64(r.Bump)
	if touched, err := control.Restore(ctx, from.Snapshot, bump); err != nil {
		if touched {
			for _, member := range members {
				t.rec.Append(&history.Damage{Time: t.rec.Now(), Member: member, Detail: "a restore did not finish"})
			}
		}
		return err
	}
	t.backups.epoch++
	t.rec.Append(&history.Restore{
		Time: t.rec.Now(), Ended: ended, Snapshot: from.Revision, Epoch: from.epoch, Bump: bump,
		Source: from.source, Taken: from.taken,
	})
	if epochs, ok := t.clients.(Epochs); ok {
		epochs.Restored(from.Revision + bump)
	}
	return nil
}
