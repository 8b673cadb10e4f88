package checker

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"
)

// porcupineState says how far porcupine has got, and holds the pieces that it refuted.
type porcupineState struct {
	keys, unfinished int
	// steps is what is left of its budget.
	steps    int
	pictures map[keyID]*picture
	drawn    int
	// moves and spare are used at one cut after another.
	moves, spare []move
}

// searchState is the same for one key.
type searchState struct {
	// searchFrom is its state after the moves that have been searched, which ended by searchedUntil.
	searchedUntil time.Duration
	searchFrom    versionID
	// These are set once it has counted as such.
	searched, unfinished, refuted bool
}

// askPorcupine searches for an order of each key's moves. Revisions only name the
// versions here: the order comes from real time and from the values. Lists are left
// out, and so are the open calls that were not seen to take effect.
func askPorcupine(ctx context.Context, c *checker) error {
	p := &c.porcupine
	p.moves = c.appendChanges(c.appendAccesses(p.moves[:0]))
	p.spare = slices.Grow(p.spare[:0], len(p.moves))[:len(p.moves)]
	sortByNumber(p.moves, p.spare, func(m *move) uint64 { return uint64(m.key) })
	unplayed, warm := c.firstUnplayed(), 0
	for from, to := 0, 0; from < len(p.moves); from = to {
		key := p.moves[from].key
		for to < len(p.moves) && p.moves[to].key == key {
			to++
		}
		if to > warm {
			if ctx.Err() != nil {
				break
			}
			warm = min(to+128, len(p.moves))
			c.warmMoves(p.moves[from:warm])
		}
		moves := p.moves[from:to]
		slices.SortFunc(moves, func(a, b move) int {
			if a.start != b.start {
				return cmp.Compare(a.start, b.start)
			}
			return cmp.Or(cmp.Compare(a.change, b.change), cmp.Compare(a.op, b.op))
		})
		c.searchKey(piece{key, c.cells[key].searchFrom, moves}, unplayed[key])
	}
	return ctx.Err()
}

// warmMoves reads what some moves refer to, for the same reason as ledger.warm.
func (c *checker) warmMoves(moves []move) {
	l := c.ledger
	for i := range moves {
		l.warmed += l.ops.at(moves[i].op).sender + int32(c.timeline.changes.at(moves[i].change).after)
	}
	for i := range moves {
		o, after := l.ops.at(moves[i].op), c.timeline.changes.at(moves[i].change).after
		initial := c.cells[moves[i].key].searchFrom
		if l.warmed += int32(l.versions.at(after).key + l.versions.at(initial).key); o.root != 0 {
			l.warmed += l.steps.at(o.root).limit + l.steps.at(min(o.root+2, l.steps.at(o.root).next-1)).limit
		}
	}
}

// appendAccesses adds the calls on one key that changed nothing, and have not been searched.
func (c *checker) appendAccesses(moves []move) []move {
	for id, o := range c.ledger.ops.all() {
		if !o.unsearched || o.start > c.next.time {
			continue
		}
		a, single := c.ledger.accessOf(id)
		// One that was answered too late for its piece is left to the replay.
		cell := &c.cells[a.key]
		o.unsearched = single && o.start >= c.ledger.epoch.Time && (!cell.searched || o.start > cell.searchedUntil)
		if o.unsearched {
			moves = append(moves, move{start: o.start, end: o.end, op: id, key: a.key, beyond: o.revision > c.next.revision})
		}
	}
	return moves
}

func (c *checker) appendChanges(moves []move) []move {
	for id, ch := range c.timeline.changes.all() {
		if ch.is(searched) {
			continue
		}
		if o := c.ledger.ops.at(ch.op); o.outcome == succeeded {
			moves = append(moves, move{start: o.start, end: o.end, op: ch.op, change: id, key: ch.key})
		} else {
			// An open call or an expiry is over once its revision has been seen.
			end := min(c.proved(ch.revision).time, never-1)
			moves = append(moves, move{start: min(ch.since, end), end: end, change: id, key: ch.key})
		}
	}
	return moves
}

// firstUnplayed says for each key when the first move was sent that the replay has not reached.
func (c *checker) firstUnplayed() []time.Duration {
	first := slices.Repeat([]time.Duration{c.next.time}, len(c.cells))
	for _, seen := range c.unclaimed {
		first[c.ledger.versions.at(seen.version).key] = math.MinInt64
	}
	for _, w := range c.unplayed() {
		if o := c.ledger.ops.at(w.op); o.start < c.next.time {
			for _, s := range c.ledger.ran(o) {
				if s.writes() {
					keys := c.ledger.span(s.key, s.end)
					for _, key := range c.ledger.byRank[keys.from:keys.to] {
						first[key] = min(first[key], o.start)
					}
				}
			}
		}
	}
	return first
}

// closed returns how many of a key's moves every order puts before all that follow, with the same
// state after them. What is sent from a time on is not known yet.
func (c *checker) closed(p piece, unknown time.Duration) (n int, state versionID) {
	if c.atEnd() {
		return len(p.moves), 0
	}
	state = p.initial
	busy, writing := time.Duration(math.MinInt64), time.Duration(math.MinInt64)
	var last, newest changeID
	for i, m := range p.moves {
		if m.end >= unknown || m.beyond {
			break
		}
		if busy = max(busy, m.end); m.change != 0 {
			if last = m.change; m.start <= writing {
				last = 0
			}
			writing, newest = max(writing, m.end), max(newest, m.change)
		}
		// Where the last writes overlap and nothing follows for long, their revisions decide.
		sure := last != 0 || newest == 0 || busy < c.next.overdue
		if sure && (i+1 == len(p.moves) || busy < p.moves[i+1].start) {
			if n = i + 1; newest != 0 {
				state = c.timeline.changes.at(cmp.Or(last, newest)).after
			}
		}
	}
	return n, state
}

// searchKey searches the closed part of a key's moves. If the rest is too long to be searched,
// it gives up on what the replay has ordered of that.
func (c *checker) searchKey(whole piece, unknown time.Duration) {
	cell, all := &c.cells[whole.key], whole.moves
	n, state := c.closed(whole, unknown)
	whole.moves = all[:n]
	finished := !cell.vague
	if n > 0 {
		c.porcupine.steps += stepsPerMove * n
		finished = finished && (cell.refuted || c.searchPieces(whole))
	}
	if len(all)-n > longestPiece {
		rest := slices.DeleteFunc(all[n:], func(m move) bool { return m.beyond })
		all, n = all[:n+len(rest)], n+len(rest)
		state, finished = cell.current, false
	}
	cell.searchFrom = state
	for _, m := range all[:n] {
		if m.change != 0 {
			c.timeline.changes.at(m.change).flags |= searched
		} else {
			c.ledger.ops.at(m.op).unsearched = false
		}
		if !cell.searched {
			c.porcupine.keys++
		}
		cell.searched, cell.searchedUntil = true, max(cell.searchedUntil, m.end)
	}
	if n > 0 && !finished && !cell.unfinished {
		cell.unfinished = true
		c.porcupine.unfinished++
	}
}
