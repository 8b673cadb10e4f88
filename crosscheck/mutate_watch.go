package crosscheck

import (
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// watchMutations change an event or a message of a watch.
var watchMutations = []mutation{
	{"watch/drop", onEvent(anyEvent, func(m *mutant, a *history.WatchAnswer, i int) {
		if a.Events = slices.Delete(a.Events, i, i+1); len(a.Events) == 0 {
			m.watch.answers = slices.Delete(m.watch.answers, m.answer, m.answer+1)
		}
	})},
	{"watch/repeat", onEvent(anyEvent, func(_ *mutant, a *history.WatchAnswer, i int) { a.Events = slices.Insert(a.Events, i, a.Events[i]) })},
	{"watch/swap", onEvent(notFirst, func(_ *mutant, a *history.WatchAnswer, i int) {
		a.Events[i-1], a.Events[i] = a.Events[i], a.Events[i-1]
	})},
	{"watch/split", onEvent(notFirst, func(m *mutant, a *history.WatchAnswer, i int) {
		rest := *a
		a.Events, rest.Events = a.Events[:i], a.Events[i:]
		m.watch.answers = slices.Insert(m.watch.answers, m.answer+1, rest)
	})},
	{"watch/value", onEvent(isPut, func(m *mutant, a *history.WatchAnswer, i int) { a.Events[i].KV.Value = m.otherValue(m.event.KV.Value) })},
	{"watch/version", onEvent(isPut, func(m *mutant, a *history.WatchAnswer, i int) { a.Events[i].KV.Version = m.nudge(m.event.KV.Version) })},
	{"watch/revision", onEvent(anyEvent, func(m *mutant, a *history.WatchAnswer, i int) {
		a.Events[i].KV.ModRevision = m.nudge(m.event.KV.ModRevision)
	})},
	{"watch/key", onEvent(anyEvent, func(m *mutant, a *history.WatchAnswer, i int) { a.Events[i].KV.Key = pick(m.rand, folders) + "9" })},
	{"watch/put-as-delete", onEvent(isPut, func(m *mutant, a *history.WatchAnswer, i int) {
		a.Events[i].Delete, a.Events[i].KV = true, history.KeyValue{Key: m.event.KV.Key, ModRevision: m.event.KV.ModRevision}
	})},
	{"watch/previous-value", onEvent(hasPrev, func(m *mutant, a *history.WatchAnswer, i int) {
		a.Events[i].Prev.Value = m.otherValue(m.event.Prev.Value)
	})},
	{"watch/previous-missing", onEvent(hasPrev, func(_ *mutant, a *history.WatchAnswer, i int) { a.Events[i].Prev = nil })},
	{"watch/progress", onMessage(isProgress, func(m *mutant, a *history.WatchAnswer) { a.Revision = m.nudge(a.Revision) })},
	{"watch/early", onMessage(func(a *history.WatchAnswer) bool { return len(a.Events) > 0 }, func(m *mutant, a *history.WatchAnswer) {
		a.Time = m.watch.answers[m.answer-1].Time + tick/2
	})},
	{"watch/compacted", onMessage(func(a *history.WatchAnswer) bool { return len(a.Events) > 0 }, func(m *mutant, a *history.WatchAnswer) {
		a.Canceled, a.CompactRevision, a.Events = true, a.Events[0].KV.ModRevision+1, nil
		m.watch.answers = m.watch.answers[:m.answer+1]
	})},
}

type eventFilter func(events []history.Event, i int) bool

func anyEvent([]history.Event, int) bool         { return true }
func notFirst(_ []history.Event, i int) bool     { return i > 0 }
func isPut(events []history.Event, i int) bool   { return !events[i].Delete }
func hasPrev(events []history.Event, i int) bool { return events[i].Prev != nil }

func onMessage(fits func(*history.WatchAnswer) bool, change func(*mutant, *history.WatchAnswer)) func(*mutant) bool {
	return func(m *mutant) bool {
		type place struct {
			watch  *watch
			answer int
		}
		var found []place
		for _, w := range m.watches {
			for i := range w.answers {
				if fits(&w.answers[i]) {
					found = append(found, place{w, i})
				}
			}
		}
		if len(found) == 0 {
			return false
		}
		p := pick(m.rand, found)
		m.watch, m.answer = p.watch, p.answer
		change(m, &p.watch.answers[p.answer])
		return true
	}
}

func onEvent(fits eventFilter, change func(m *mutant, a *history.WatchAnswer, i int)) func(*mutant) bool {
	places := func(a *history.WatchAnswer) (found []int) {
		for i := range a.Events {
			if fits(a.Events, i) {
				found = append(found, i)
			}
		}
		return found
	}
	return onMessage(func(a *history.WatchAnswer) bool { return len(places(a)) > 0 }, func(m *mutant, a *history.WatchAnswer) {
		i := pick(m.rand, places(a))
		m.event = a.Events[i]
		change(m, a, i)
	})
}
