package crosscheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/history"
)

// String lists the calls and the watches, with times in microseconds. A star marks
// the place of the mutation.
func (m *mutant) String() string {
	var b strings.Builder
	star := map[bool]string{true: "*", false: " "}
	for i, c := range m.calls {
		fmt.Fprintf(&b, "%s call %d, %d to %d: %s -> %s", star[c == m.call], i+1,
			c.start.Microseconds(), c.end.Microseconds(), describeRequest(c.request), describeAnswer(c))
		if place := slices.Index(m.log, c); place >= 0 {
			fmt.Fprintf(&b, " (log entry %d)", place+1)
		}
		b.WriteString("\n")
	}
	for _, w := range m.watches {
		fmt.Fprintf(&b, "%s watch %s from revision %d\n", star[w == m.watch], w.request.Key, w.request.Revision)
		for i, a := range w.answers {
			fmt.Fprintf(&b, "%s   %d, revision %d: %s\n", star[w == m.watch && i == m.answer], a.Time.Microseconds(), a.Revision, describeMessage(&a))
		}
	}
	return strings.ReplaceAll(b.String(), prefix, "/")
}

func describeRequest(r history.Request) string {
	switch {
	case r.Range != nil:
		return fmt.Sprintf("read %q limit %d at %d", r.Range.Key, r.Range.Limit, r.Range.Revision)
	case r.Put != nil:
		return fmt.Sprintf("put %s=%d lease %d", r.Put.Key, r.Put.Value.Hash, r.Put.Lease)
	case r.Delete != nil:
		return "delete " + r.Delete.Key
	case r.Txn != nil:
		return fmt.Sprintf("if mod=%d %s", r.Txn.If[0].Number, describeRequest(r.Txn.Then[0]))
	case r.Revoke != nil:
		return fmt.Sprint("revoke ", r.Revoke.Lease)
	case r.Compact != nil:
		return fmt.Sprint("compact ", r.Compact.Revision)
	}
	return "grant"
}

func describeAnswer(c *call) string {
	if !c.succeeded() {
		return fmt.Sprintf("%s, %s", c.outcome, c.error)
	}
	text := fmt.Sprint("revision ", c.response.Revision)
	if _, got := c.read(); got != nil {
		var kvs []string
		for _, kv := range got.KVs {
			kvs = append(kvs, describeKV(kv))
		}
		text += fmt.Sprintf(", found %d, more %t %s", got.Count, got.More, strings.Join(kvs, " "))
	} else if got := deletion(c); got != nil {
		text += fmt.Sprint(", deleted ", got.Count)
	} else if c.request.Grant != nil {
		text += fmt.Sprint(", lease ", c.response.Lease)
	}
	return text
}

func describeMessage(a *history.WatchAnswer) string {
	switch {
	case a.Created:
		return "created"
	case a.Canceled:
		return fmt.Sprint("compacted to ", a.CompactRevision)
	case isProgress(a):
		return "progress"
	}
	var events []string
	for _, e := range a.Events {
		text := "put " + describeKV(e.KV)
		if e.Delete {
			text = fmt.Sprintf("delete %s at %d", e.KV.Key, e.KV.ModRevision)
		}
		if e.Prev != nil {
			text += " after " + describeKV(*e.Prev)
		}
		events = append(events, text)
	}
	return strings.Join(events, ", ")
}

func describeKV(kv history.KeyValue) string {
	return fmt.Sprintf("[%s=%d mod %d create %d version %d lease %d]", kv.Key, kv.Value.Hash, kv.ModRevision, kv.CreateRevision, kv.Version, kv.Lease)
}
