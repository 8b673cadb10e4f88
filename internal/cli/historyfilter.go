package cli

import (
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/history"
)

// A keyRange runs from key up to, but without, end. The end "\x00" is no bound.
type keyRange struct{ key, end string }

func withPrefix(prefix string) *keyRange {
	return &keyRange{prefix, clientv3.GetPrefixRangeEnd(prefix)}
}

// meets takes key and end as a request gives them.
func (r *keyRange) meets(key, end string) bool {
	if end == "" {
		end = key + "\x00"
	}
	return (r.end == "\x00" || key < r.end) && (end == "\x00" || r.key < end)
}

type historyFilter struct {
	from, to time.Duration
	// keys is nil if every record will do.
	keys *keyRange
	// open holds the calls that touch the keys, until their answers.
	open map[uint64]bool
}

func newHistoryFilter() *historyFilter { return &historyFilter{open: map[uint64]bool{}} }

// keep must see every record. It cuts those that it keeps down to the keys.
func (f *historyFilter) keep(record history.Record) bool {
	return (f.keys == nil || f.concernsKeys(record)) && f.from <= record.When() && record.When() <= f.to
}

func (f *historyFilter) concernsKeys(record history.Record) bool {
	switch r := record.(type) {
	case *history.Call:
		if f.touches(r.Request) {
			f.open[r.ID] = true
			return true
		}
	case *history.Answer:
		if f.open[r.Call] {
			delete(f.open, r.Call)
			f.trim(&r.Response)
			return true
		}
	case *history.WatchCall:
		return r.Create != nil && f.keys.meets(r.Create.Key, r.Create.End)
	case *history.WatchAnswer:
		r.Events = slices.DeleteFunc(r.Events, func(e history.Event) bool { return !f.keys.meets(e.KV.Key, "") })
		return len(r.Events) > 0
	}
	return false
}

func (f *historyFilter) touches(r history.Request) bool {
	switch {
	case r.Range != nil:
		return f.keys.meets(r.Range.Key, r.Range.End)
	case r.Put != nil:
		return f.keys.meets(r.Put.Key, "")
	case r.Delete != nil:
		return f.keys.meets(r.Delete.Key, r.Delete.End)
	case r.Txn != nil:
		return slices.ContainsFunc(r.Txn.Then, f.touches) || slices.ContainsFunc(r.Txn.Else, f.touches) ||
			slices.ContainsFunc(r.Txn.If, func(c history.Compare) bool { return f.keys.meets(c.Key, c.End) })
	}
	return false
}

func (f *historyFilter) trim(r *history.Response) {
	r.KVs = slices.DeleteFunc(r.KVs, func(kv history.KeyValue) bool { return !f.keys.meets(kv.Key, "") })
	for i := range r.Responses {
		f.trim(&r.Responses[i])
	}
}
