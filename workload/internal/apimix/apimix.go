// Package apimix draws the random requests of the workload api-mix, which looks for bugs
// in etcd and imitates nothing.
//
// The seed decides the kind of each request, and a seed for its arguments. Those are drawn
// only when it is sent (generator.go), since bugs lie at edges such as the last
// compaction, and the answers so far show where those are (call.go). A few requests are
// invalid on purpose, so etcd's rejection of one counts as success. Beside the requests,
// each stream keeps a changing set of watches (stream.go). The checker judges all of it.
package apimix

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/load/plan"
	"github.com/etcdbench/etcdbench/units"
)

// Settings are those of the workload, with the tags that workload.Settings describes.
type Settings struct {
	Requests  requestWeights `yaml:"requests" doc:"How often each kind of request is drawn, as in {put: 10, compact: 1}. Those left out are not sent. The default is some of each."`
	Rate      pace.Pace      `yaml:"rate" doc:"Requests a second."`
	Clients   int            `yaml:"clients" min:"0" max:"1000" doc:"Requests in flight, with rate: max."`
	Keys      int            `yaml:"keys" min:"1" max:"100000" doc:"How many keys there are. All exist at the start."`
	Size      units.Size     `yaml:"size" min:"32" max:"1MiB" doc:"The size of a value."`
	Edges     units.Ratio    `yaml:"edges" min:"0%" max:"100%" doc:"The share of arguments that are drawn from their edges, such as the revision of the last compaction."`
	Options   []option       `yaml:"options" enum:"none,revision,serializable,limit,sort,filter,keys-only,count-only,prev-kv,ignore,lease,range-compare,nested,open-end,physical,notify,fragment,watch-id" doc:"The options that requests and watches may have. The default is all."`
	Invalid   []flaw         `yaml:"invalid" enum:"none,key,range,revision,sort,put,duplicate,length,size,lease,watch-id" doc:"The ways in which a few requests are invalid. The default is all."`
	Timeout   time.Duration  `yaml:"timeout" min:"1ms" max:"30s" doc:"The deadline of a request."`
	Impatient units.Ratio    `yaml:"impatient" min:"0%" max:"100%" doc:"The share of requests that are given up within 5ms."`
	Leases    int            `yaml:"leases" min:"1" max:"10000" doc:"How many leases are held at a time. Each is renewed through one member."`
	TTL       time.Duration  `yaml:"ttl" min:"1s" max:"24h" doc:"The time to live of a lease, in whole seconds."`
	Streams   int            `yaml:"streams" min:"0" max:"100" doc:"How many watch streams there are, spread over the members."`
	Watches   int            `yaml:"watches" min:"1" max:"1000" doc:"How many watches each stream holds."`
	Churn     int            `yaml:"churn" min:"0" max:"1000" doc:"How many watches each stream cancels and replaces a second."`
	Progress  int            `yaml:"progress" min:"0" max:"1000" doc:"How many progress requests each stream sends a second."`
	ReadRate  int            `yaml:"read-rate" min:"0" max:"100000" doc:"How many messages each stream reads a second at most, or 0 for no limit."`
}

type requestWeights struct {
	Put         int `yaml:"put" min:"0" max:"1000" doc:"Writes a key."`
	Get         int `yaml:"get" min:"0" max:"1000" doc:"Reads a key."`
	List        int `yaml:"list" min:"0" max:"1000" doc:"Reads a range."`
	Delete      int `yaml:"delete" min:"0" max:"1000" doc:"Deletes a key."`
	DeleteRange int `yaml:"delete-range" min:"0" max:"1000" doc:"Deletes a range."`
	Txn         int `yaml:"txn" min:"0" max:"1000" doc:"A transaction of compares, reads and writes."`
	ReadTxn     int `yaml:"read-txn" min:"0" max:"1000" doc:"A transaction that only compares and reads."`
	Compact     int `yaml:"compact" min:"0" max:"1000" doc:"Compacts, unless the cluster is shared."`
	Grant       int `yaml:"grant" min:"0" max:"1000" doc:"Replaces a lease, and leaves the old one to expire."`
	Renew       int `yaml:"renew" min:"0" max:"1000" doc:"Renews a lease."`
	Revoke      int `yaml:"revoke" min:"0" max:"1000" doc:"Revokes a lease."`
	TimeToLive  int `yaml:"time-to-live" min:"0" max:"1000" doc:"Asks how long a lease has left."`
}

var someOfEach = requestWeights{
	Put: 60, Get: 20, List: 20, Delete: 15, DeleteRange: 3, Txn: 40, ReadTxn: 10,
	Compact: 1, Grant: 3, Renew: 10, Revoke: 1, TimeToLive: 3,
}

// A kind is one kind of request.
type kind struct {
	name   string
	weight int
	// onLease is set if it is about one of the leases, and read if it changes no key.
	onLease, read bool
	send          func(*call, context.Context) error
}

func (w requestWeights) kinds() []kind {
	return []kind{
		{"put", w.Put, false, false, (*call).put},
		{"get", w.Get, false, true, (*call).get},
		{"list", w.List, false, true, (*call).list},
		{"delete", w.Delete, false, false, (*call).delete},
		{"delete-range", w.DeleteRange, false, false, (*call).deleteRange},
		{"txn", w.Txn, false, false, (*call).txn},
		{"read-txn", w.ReadTxn, false, true, (*call).readTxn},
		{"compact", w.Compact, false, true, (*call).compact},
		{"grant", w.Grant, true, true, (*call).grant},
		{"renew", w.Renew, true, true, (*call).renew},
		{"revoke", w.Revoke, true, false, (*call).revoke},
		{"time-to-live", w.TimeToLive, true, true, (*call).timeToLive},
	}
}

// mix plans a kind and a seed for each request. The arguments are drawn when it is
// sent, since their edges are where the store is by then.
type mix struct {
	*Settings
	plan.Env
	kinds []kind
	total int
	// lanes carry the requests that are about no lease, and are too many to queue up.
	lanes []plan.Object
	turn  int
	slots []leaseSlot

	// These are set by connect. dir starts every key.
	etcd plan.EtcdEnv
	dir  string

	// What the answers last showed: of each key, the store's revision, that of a
	// delete, and that of a compaction.
	seen                     []atomic.Pointer[mvccpb.KeyValue]
	head, deleted, compacted atomic.Int64
}

// Plan plans the workload.
func Plan(s *Settings, e plan.Env) plan.Pattern {
	m := &mix{
		Settings: s, Env: e, kinds: cmp.Or(s.Requests, someOfEach).kinds(),
		lanes: make([]plan.Object, 4096), slots: make([]leaseSlot, s.Leases), seen: make([]atomic.Pointer[mvccpb.KeyValue], s.Keys),
	}
	for i := range m.lanes {
		m.lanes[i].Number = int64(i)
	}
	for i := range m.slots {
		m.slots[i].Number = int64(len(m.lanes) + i)
	}
	for _, kind := range m.kinds {
		m.total += kind.weight
	}
	population := plan.Each(s.Keys, func(i int) plan.Operation {
		o := &plan.Object{Number: int64(i), Name: e.Name + "/" + keyName(i)}
		return plan.Operation{Kind: "create", Object: o, Size: int(s.Size), Do: plan.Create}
	})
	return plan.Pattern{Connect: m.connect, Population: population, Next: m.next}
}

func (m *mix) connect(etcd plan.EtcdEnv) (streams []plan.WatchStream, err error) {
	m.etcd = etcd
	m.dir = etcd.Dir + m.Name + "/"
	if i := slices.IndexFunc(m.kinds, func(k kind) bool { return k.name == "compact" }); etcd.Guest {
		if m.total -= m.kinds[i].weight; m.total == 0 {
			return nil, fmt.Errorf("workload %q only compacts, which it may not do to a shared cluster; add other requests", m.Name)
		}
		m.kinds = slices.Delete(m.kinds, i, i+1)
	}
	for i := range m.Streams {
		c, err := etcd.DialStream(i, m.ReadRate > 0)
		if err != nil {
			return nil, err
		}
		streams = append(streams, &stream{generator: m.newGenerator(m.Random.Uint64()), client: c})
	}
	return streams, nil
}

func (m *mix) next(time.Duration) plan.Operation {
	n, i := m.Random.IntN(m.total), 0
	for ; n >= m.kinds[i].weight; i++ {
		n -= m.kinds[i].weight
	}
	kind, seed, slot := m.kinds[i], m.Random.Uint64(), &m.slots[m.Random.IntN(len(m.slots))]
	m.turn = (m.turn + 1) % len(m.lanes)
	op := plan.Operation{Kind: kind.name, Object: &m.lanes[m.turn], Read: kind.read}
	if kind.onLease {
		op.Object = &slot.Object
	}
	op.Do = func(ctx context.Context, s plan.Store, _ plan.Operation) error {
		// Validation keeps the workload from going via the API.
		c := &call{generator: m.newGenerator(seed), via: s.Etcd(), slot: slot}
		timeout := m.Timeout
		if c.random.Float64() < float64(m.Impatient) {
			timeout = 50 * time.Microsecond << c.random.IntN(7)
			timeout += time.Duration(c.random.Int64N(int64(timeout / 2)))
		}
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := kind.send(c, ctx); !etcdclient.Rejected(err) {
			return err
		}
		return nil
	}
	return op
}

func (m *mix) newGenerator(seed uint64) generator {
	return generator{mix: m, random: rand.New(rand.NewPCG(seed, 0))}
}
