package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

var backupTypes = []Type{snapshotType, restoreType}

var snapshotType = Type{
	Name:     "snapshot",
	Doc:      "Streams a snapshot from the member, and verifies its hash, its revision and its number of keys. Without keep, it is kept only for a restore in the same run.",
	Traits:   Traits{TakesSnapshot: true},
	Defaults: func() Settings { return &snapshot{} },
}

// backups is what the snapshots of a run keep for its restores.
type backups struct {
	// cluster is held for reading by a snapshot, and for writing by a restore, so that
	// each snapshot belongs to one epoch.
	cluster sync.RWMutex
	// epoch counts the restores.
	epoch int

	mu sync.Mutex
	// kept holds the last snapshot of each fault, the latest last.
	kept []backup
}

type backup struct {
	*Snapshot
	fault string
	epoch int
	// source is the member that gave it, and taken when it had.
	source string
	taken  time.Duration
}

func (b *backups) keep(next backup) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.kept, func(old backup) bool { return old.fault == next.fault }); i >= 0 {
		_ = b.kept[i].File.Close()
		b.kept = slices.Delete(b.kept, i, i+1)
	}
	next.epoch = b.epoch
	b.kept = append(b.kept, next)
}

// latest returns the last snapshot that a fault took, or with no name that any did.
func (b *backups) latest(fault string) (backup, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, kept := range slices.Backward(b.kept) {
		if fault == "" || kept.fault == fault {
			return kept, true
		}
	}
	return backup{}, false
}

// discard frees the snapshots, once no round is under way.
func (b *backups) discard() {
	for _, kept := range b.kept {
		_ = kept.File.Close()
	}
	b.kept = nil
}

type snapshot struct {
	operation
	Keep bool `yaml:"keep" doc:"Saves the last one in the result folder as NAME.db, for inspect or a preload."`
}

func (s *snapshot) needs() Need {
	if s.Keep {
		// Nothing that someone else's cluster stores may end up in a result.
		return NeedSnapshots | NeedFiles
	}
	return NeedSnapshots
}

// save leaves an earlier round's file as it is unless the new one is whole.
func save(taken *Snapshot, path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".snapshot")
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.NewSectionReader(taken.File, 0, math.MaxInt64))
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

func (s *snapshot) inject(ctx context.Context, t *target, at site) (effect, error) {
	source, ok := t.cluster.(Snapshots)
	counter, counts := t.clients.(Counter)
	if !ok || !counts {
		return effect{}, errors.New("this cluster gives no snapshots")
	}
	t.backups.cluster.RLock()
	defer t.backups.cluster.RUnlock()
	wanted := slices.ContainsFunc(at.env.Faults, func(other Spec) bool {
		r, restores := other.settings().(*restore)
		return restores && (r.From == "" || r.From == at.spec.name())
	})
	var e effect
	var evidence []string
	for _, member := range at.members {
		taken, err := source.Snapshot(ctx, member)
		if err != nil {
			return effect{}, fmt.Errorf("%s: %w", member, err)
		}
		verified, err := verifyKeys(ctx, t, counter, member, taken)
		if err == nil && s.Keep {
			err = save(taken, filepath.Join(t.folder, at.spec.name()+".db"))
		}
		if err == nil && wanted {
			t.backups.keep(backup{Snapshot: taken, fault: at.spec.name(), source: member, taken: t.rec.Now()})
		} else if err = errors.Join(err, taken.File.Close()); err != nil {
			return effect{}, fmt.Errorf("%s: %w", member, err)
		}
		evidence = append(evidence, fmt.Sprintf("%s gave %.1f MiB at revision %d, with the right hash and %s",
			member, float64(taken.Size)/(1<<20), taken.Revision, verified))
		e.figures = append(e.figures,
			history.Figure{Metric: "snapshot-size", Value: float64(taken.Size)},
			history.Figure{Metric: "snapshot-keys", Value: float64(taken.Keys)})
	}
	e.evidence = strings.Join(evidence, "; ")
	return e, nil
}

// verifyKeys sets a snapshot's keys against the cluster's at the same revision.
func verifyKeys(ctx context.Context, t *target, counter Counter, member string, taken *Snapshot) (evidence string, err error) {
	held := countOf(int(taken.Keys), "key")
	switch keys, kept, err := counter.Count(ctx, member, taken.Revision); {
	case err != nil:
		return "", fmt.Errorf("counting the cluster's keys at the snapshot's revision %d: %w", taken.Revision, err)
	case !kept:
		t.rec.Append(&history.Notice{Time: t.rec.Now(), ID: "snapshot-uncounted", Text: fmt.Sprintf(
			"The keys in the snapshot of %s were not verified, since its revision %d was compacted before it had arrived. Compact less often to have them verified.",
			member, taken.Revision)})
		return held + ", not verified", nil
	case keys != taken.Keys:
		return "", fmt.Errorf("its snapshot holds %s at revision %d, where the cluster has %d", held, taken.Revision, keys)
	}
	return held + ", as the cluster counts them", nil
}
