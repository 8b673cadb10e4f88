package workload

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/etcdbench/etcdbench/internal/load/etcdclient"
	"github.com/etcdbench/etcdbench/units"
)

var apiMixType = Type{
	Name: "api-mix",
	Doc:  "Random calls of etcd's whole key-value, watch and lease API, valid or not. It is made to find bugs, and imitates nothing.",
	Defaults: func() Settings {
		return &apiMixSettings{Rate: steady(300), Keys: 16, Size: 64, Edges: 0.3, Timeout: 5 * time.Second, Leases: 8, TTL: 2 * time.Second, Streams: 3, Watches: 4, Churn: 10}
	},
}

// mixKeys is the folder of every api-mix workload.
var mixKeys = resource{path: "mix"}

type apiMixSettings struct {
	Requests  requestWeights `yaml:"requests" doc:"How often each kind of request is drawn, as in {put: 10, compact: 1}. Those left out are not sent. The default is some of each."`
	Rate      Pace           `yaml:"rate" doc:"Requests a second."`
	Clients   int            `yaml:"clients" min:"0" max:"1000" doc:"Requests in flight, with rate: max."`
	Keys      int            `yaml:"keys" min:"1" max:"100000" doc:"How many keys there are. All exist at the start."`
	Size      units.Size     `yaml:"size" min:"32" max:"1MiB" doc:"The size of a value."`
	Edges     units.Ratio    `yaml:"edges" min:"0%" max:"100%" doc:"The share of arguments that are drawn from their edges, such as the revision of the last compaction."`
	Options   []mixOption    `yaml:"options" enum:"none,revision,serializable,limit,sort,filter,keys-only,count-only,prev-kv,ignore,lease,range-compare,nested,open-end,physical,notify,fragment,watch-id" doc:"The options that requests and watches may have. The default is all."`
	Invalid   []mixFlaw      `yaml:"invalid" enum:"none,key,range,revision,sort,put,duplicate,length,size,lease,watch-id" doc:"The ways in which a few requests are invalid. The default is all."`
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

var someOfEach = requestWeights{Put: 60, Get: 20, List: 20, Delete: 15, DeleteRange: 3, Txn: 40, ReadTxn: 10, Compact: 1, Grant: 3, Renew: 10, Revoke: 1, TimeToLive: 3}

// A mixKind is one kind of request.
type mixKind struct {
	name   string
	weight int
	// onLease is set if it is about one of the leases, and read if it changes no key.
	onLease, read bool
	send          func(*mixCall, context.Context) error
}

func (w requestWeights) kinds() []mixKind {
	return []mixKind{
		{"put", w.Put, false, false, (*mixCall).put},
		{"get", w.Get, false, true, (*mixCall).get},
		{"list", w.List, false, true, (*mixCall).list},
		{"delete", w.Delete, false, false, (*mixCall).delete},
		{"delete-range", w.DeleteRange, false, false, (*mixCall).deleteRange},
		{"txn", w.Txn, false, false, (*mixCall).txn},
		{"read-txn", w.ReadTxn, false, true, (*mixCall).readTxn},
		{"compact", w.Compact, false, true, (*mixCall).compact},
		{"grant", w.Grant, true, true, (*mixCall).grant},
		{"renew", w.Renew, true, true, (*mixCall).renew},
		{"revoke", w.Revoke, true, false, (*mixCall).revoke},
		{"time-to-live", w.TimeToLive, true, true, (*mixCall).timeToLive},
	}
}

func (s *apiMixSettings) validate(report func(field, problem string)) {
	s.Rate.validate(s.Clients, report)
	if s.TTL%time.Second != 0 {
		report("ttl", "has a ttl that etcd cannot grant; write whole seconds")
	}
	if len(s.Options) > 1 && slices.Contains(s.Options, "none") {
		report("options", "has none among other options; remove it, or the others")
	}
	if len(s.Invalid) > 1 && slices.Contains(s.Invalid, "none") {
		report("invalid", "has none among other ways to be invalid; remove it, or the others")
	}
}

func (*apiMixSettings) beyondKubernetes() string {
	return "sends requests that kube-apiserver never does, some of which crash or split releases of etcd"
}

func (s *apiMixSettings) shape() shape {
	return shape{resource: mixKeys, pace: s.Rate, clients: s.Clients, objects: s.Keys, size: int(s.Size)}
}

// apiMix plans a kind and a seed for each request. The arguments are drawn when it is
// sent, since their edges are where the store is by then.
type apiMix struct {
	*apiMixSettings
	env
	kinds []mixKind
	total int
	// lanes carry the requests that are about no lease, and are too many to queue up.
	lanes []object
	turn  int
	slots []leaseSlot

	// The rest is set by connect. folder starts every key.
	load *Load
	dir  string
	// alone is set if no key but its own can be hurt by a delete with an open end.
	alone   bool
	streams []*mixStream

	// What the answers last showed: of each key, the store's revision, that of a
	// delete, and that of a compaction.
	seen                     []atomic.Pointer[mvccpb.KeyValue]
	head, deleted, compacted atomic.Int64
}

func (s *apiMixSettings) plan(p env) pattern {
	m := &apiMix{
		apiMixSettings: s, env: p, kinds: cmp.Or(s.Requests, someOfEach).kinds(),
		lanes: make([]object, 4096), slots: make([]leaseSlot, s.Leases), seen: make([]atomic.Pointer[mvccpb.KeyValue], s.Keys),
	}
	for i := range m.lanes {
		m.lanes[i].number = int64(i)
	}
	for i := range m.slots {
		m.slots[i].number = int64(len(m.lanes) + i)
	}
	for _, kind := range m.kinds {
		m.total += kind.weight
	}
	return m
}

// connect gives the mix what a pattern otherwise leaves to its store.
func (m *apiMix) connect(l *Load) error {
	m.load, m.dir = l, l.keys.dir(mixKeys)+m.name+"/"
	m.alone = l.config.Prefix == "" && len(l.config.Workloads) == 1 && l.config.ControlPlane == nil
	if i := slices.IndexFunc(m.kinds, func(k mixKind) bool { return k.name == "compact" }); l.config.Guest {
		if m.total -= m.kinds[i].weight; m.total == 0 {
			return fmt.Errorf("workload %q only compacts, which it may not do to a shared cluster; add other requests", m.name)
		}
		m.kinds = slices.Delete(m.kinds, i, i+1)
	}
	for i := range m.Streams {
		server := l.servers[i%len(l.servers)]
		target := server.target
		target.Slow, target.Wide = m.ReadRate > 0, false
		c, err := l.dial(fmt.Sprintf("%s/%s/stream%d", server.name, m.name, i), target)
		if err != nil {
			return err
		}
		m.streams = append(m.streams, &mixStream{generator: m.newGenerator(m.random.Uint64()), client: c, member: target.Member})
	}
	return nil
}

func (m *apiMix) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for i := range m.Keys {
			o := &object{number: int64(i), name: m.name + "/" + keyName(i)}
			if !yield(operation{kind: "create", object: o, size: int(m.Size), do: create}) {
				return
			}
		}
	}
}

func (m *apiMix) next() operation {
	n, i := m.random.IntN(m.total), 0
	for ; n >= m.kinds[i].weight; i++ {
		n -= m.kinds[i].weight
	}
	kind, seed, slot := m.kinds[i], m.random.Uint64(), &m.slots[m.random.IntN(len(m.slots))]
	m.turn = (m.turn + 1) % len(m.lanes)
	op := operation{kind: kind.name, object: &m.lanes[m.turn], read: kind.read}
	if kind.onLease {
		op.object = &slot.object
	}
	op.do = func(ctx context.Context, s store, _ operation) error {
		// Validation keeps the workload from going via the API.
		via, _ := s.(*etcdStore)
		c := &mixCall{generator: m.newGenerator(seed), via: via, slot: slot}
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

func (m *apiMix) newGenerator(seed uint64) generator {
	return generator{mix: m, random: rand.New(rand.NewPCG(seed, 0))}
}
