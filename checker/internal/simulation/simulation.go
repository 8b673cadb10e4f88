// Package simulation writes the history of a made-up run against a correct etcd,
// for tests and benchmarks of the checker. The same Config gives the same history.
package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// Config describes a run.
type Config struct {
	Seed uint64
	// Calls is roughly how many calls the Clients make, on as many Keys.
	Calls, Keys, Clients int
	// Unknown is the share of calls with no definite answer. Half of them reach
	// the store, some long after the client has given up.
	Unknown float64
	// Watchers is the number of watches on all keys. With Cuts they break, stall
	// and resume, and relist after a compaction.
	Watchers int
	Cuts     bool
	// Leases puts some keys on leases that expire, and Compactions adds a compactor.
	Leases, Compactions bool
	// Shared adds another client, which writes outside the prefix and compacts.
	Shared bool
	// General adds the requests that Kubernetes never sends.
	General bool
	// Restores is how often the store goes back to an earlier snapshot. It excludes Shared.
	Restores int
	// Bug makes the store go wrong, once, in the second half of the run.
	Bug Bug
}

// Bug is a fault in the store itself, which later answers agree with.
type Bug int

// The bugs.
const (
	NoBug Bug = iota
	// LoseWrite acknowledges an update and does not apply it.
	LoseWrite
	// DenyWrite applies an update and says that it was refused.
	DenyWrite
	// IgnoreCompare applies an update whose compare failed.
	IgnoreCompare
	// AlterValue stores another value than was sent.
	AlterValue
	// InventWrite and InventDelete change a key that nobody asked to change.
	InventWrite
	InventDelete
	// ExpireEarly ends a lease before its time, and SpareKey leaves one of its keys.
	ExpireEarly
	SpareKey
	// SkipRevision uses a revision for nothing.
	SkipRevision
	// RestoreLosesKey leaves a key of the snapshot out.
	RestoreLosesKey
)

// Prefix holds the keys of a run.
const Prefix = "/registry/"

const (
	prefixEnd = "/registry0"
	// folderSize is how many keys a list of the load spans.
	folderSize = 100
)

var members = []string{"m0", "m1", "m2"}

type run struct {
	Config
	store
	random *rand.Rand
	emit   func(history.Record)

	now    time.Duration
	agenda agenda
	serial uint64

	calls, streams, values uint64
	// busy counts the clients that are still at work.
	busy  int
	lease int64
	// known holds the mod revision that the clients last learned for each key.
	known    []int64
	watchers []*watcher
	// closedAt is the revision of the closing phase, once there is one.
	closedAt int64
	backups  []backup
	// epoch counts the restores.
	epoch int
}

// Run passes the records of a run to emit, which may keep them. It reports whether
// the bug found its chance.
func Run(config Config, emit func(history.Record)) (struck bool) {
	r := &run{
		Config: config, emit: emit, random: rand.New(rand.NewPCG(config.Seed, 1)),
		store: store{revision: 1, leases: map[int64][]int{}, past: make([][]history.KeyValue, config.Keys)},
		known: make([]int64, config.Keys), busy: config.Clients,
	}
	for i := range config.Keys {
		r.keys = append(r.keys, fmt.Sprintf("%s%05d/object-%02d", Prefix, i/folderSize, i%folderSize))
	}
	cluster := &history.Cluster{Shared: config.Shared}
	if config.Shared {
		cluster.Prefix = Prefix
		r.every(3*time.Millisecond, r.intrude)
	}
	for _, name := range members {
		cluster.Members = append(cluster.Members, history.Member{Name: name})
	}
	emit(cluster)
	emit(&history.Epoch{Revision: r.revision})
	for i := range config.Watchers {
		r.watchers = append(r.watchers, &watcher{run: r, member: members[i%len(members)], next: r.revision + 1})
		r.watchers[i].open()
	}
	if config.Leases {
		r.every(600*time.Millisecond, r.grant)
	}
	if config.Compactions {
		r.compactor()
	}
	for i := range config.Clients {
		r.work(fmt.Sprintf("client-%d", i))
	}
	for len(r.agenda) > 0 {
		next := heap.Pop(&r.agenda).(task)
		r.now = next.time
		next.do()
		r.operate()
		for _, w := range r.watchers {
			w.wake()
		}
	}
	emit(&history.Phase{Time: r.now, Name: history.PhaseDone})
	return config.Bug != NoBug && r.Bug == NoBug
}

// History returns the records of a run.
func History(config Config) []history.Record {
	var records []history.Record
	Run(config, func(r history.Record) { records = append(records, r) })
	return records
}

type task struct {
	time   time.Duration
	serial uint64
	do     func()
}

type agenda []task

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(t any)   { *a = append(*a, t.(task)) }

func (a agenda) Less(i, j int) bool {
	return a[i].time < a[j].time || a[i].time == a[j].time && a[i].serial < a[j].serial
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (r *run) after(d time.Duration, do func()) {
	r.serial++
	heap.Push(&r.agenda, task{r.now + d, r.serial, do})
}

// within does something after a random time of up to d.
func (r *run) within(d time.Duration, do func()) {
	r.after(1+time.Duration(r.random.Int64N(int64(d))), do)
}

// every repeats something for as long as the load lasts.
func (r *run) every(d time.Duration, do func()) {
	if r.busy > 0 {
		do()
		r.within(2*d, func() { r.every(d, do) })
	}
}

func (r *run) chance(p float64) bool { return r.random.Float64() < p }

// strikes reports whether it is time for a bug, which it then uses up.
func (r *run) strikes(bug Bug) bool {
	if r.Bug != bug || r.calls < uint64(r.Calls/2) || r.busy < r.Clients {
		return false
	}
	r.Bug = NoBug
	return true
}

// intrude is the other client of a shared cluster.
func (r *run) intrude() {
	if r.revision++; r.Compactions && r.chance(0.005) {
		r.compacted = max(r.compacted, r.revision-int64(r.random.IntN(100)))
	}
}
