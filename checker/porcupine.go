package checker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// Porcupine's limits are counted in steps of its model and not in seconds, so that
// a history gets the same report on every machine. Its memory grows with the steps
// times the length of a piece.
const (
	// A key's calls are cut into pieces of at least shortPiece, where that is possible.
	shortPiece   = 128
	longestPiece = 4096
	// One piece may take stepsPerPiece, and all together stepsPerMove for each
	// move, beyond a start of stepsToStart.
	stepsPerPiece = 200_000
	stepsPerMove  = 3
	stepsToStart  = 1_000_000
)

// porcupineResult says how far porcupine got, and holds the pieces that it refuted.
type porcupineResult struct {
	keys, finished int
	refuted        map[keyID]piece
}

// move is one operation on one key, as porcupine sees it.
type move struct {
	start, end time.Duration
	// op is an answered call, or zero for a write that was only seen to happen.
	op opID
	// change is zero for a move that changed nothing.
	change changeID
}

// piece is a run of a key's moves, with the state before it.
type piece struct {
	key     keyID
	initial versionID
	moves   []move
}

// askPorcupine searches for an order of each key's moves. Revisions only name the
// versions here: the order comes from real time and from the values. Lists are left
// out, and so are the open calls that were not seen to take effect.
func askPorcupine(ctx context.Context, c *checker) error {
	accesses := make([]access, 0, c.calls()-len(c.writes))
	for id := range c.ops.all() {
		if a, single := c.accessOf(id); single && c.ops.at(id).start >= c.epoch.Time {
			accesses = append(accesses, a)
		}
	}
	sortByNumber(accesses, make([]access, len(accesses)), func(a *access) uint64 { return uint64(a.key) })
	result := &c.secondOpinion
	result.refuted = map[keyID]piece{}
	steps := stepsToStart
	for key := range c.keys.all() {
		if key%64 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		n := 0
		for n < len(accesses) && accesses[n].key == key {
			n++
		}
		whole := c.pieceOf(key, accesses[:n])
		if accesses = accesses[n:]; len(whole.moves) == 0 {
			continue
		}
		result.keys++
		steps += stepsPerMove * len(whole.moves)
		if !c.vague.has(c.rank(key)) && c.searchKey(whole, &steps) {
			result.finished++
		}
	}
	return ctx.Err()
}

// pieceOf returns all of a key's moves.
func (c *checker) pieceOf(key keyID, accesses []access) piece {
	var initial changeID
	changes := c.changesIn(c.span(key, 0))
	if c.from != nil {
		initial, changes = c.changesOf(key, c.epoch.Revision)
	}
	moves := make([]move, 0, len(accesses)+len(changes))
	for _, a := range accesses {
		o := c.ops.at(a.op)
		moves = append(moves, move{start: o.start, end: o.end, op: a.op})
	}
	for _, id := range changes {
		ch := c.changes.at(id)
		if o := c.ops.at(ch.op); o.outcome == succeeded {
			moves = append(moves, move{o.start, o.end, ch.op, id})
			continue
		}
		// An open call or an expiry is over once its revision has been seen.
		end := min(c.proved(ch.revision).time, never-1)
		moves = append(moves, move{start: min(ch.since, end), end: end, change: id})
	}
	slices.SortFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.change, b.change), cmp.Compare(a.op, b.op))
	})
	return piece{key, c.changes.at(initial).after, moves}
}

// searchKey reports whether porcupine came to a verdict on a key.
func (c *checker) searchKey(whole piece, steps *int) bool {
	finished := true
	for _, p := range c.cut(whole, shortPiece) {
		switch c.search(p, steps) {
		case porcupine.Unknown:
			finished = false
		case porcupine.Illegal:
			c.secondOpinion.refuted[p.key] = p
			c.raise(noOrder, func() proof { return c.proveNoOrder(c.narrow(p)) }, p.key.cause())
			return true
		}
	}
	return finished
}

// cut splits a piece after writes that overlap no other move. Every order has the
// same state there, so the parts can be searched one by one.
func (c *checker) cut(p piece, shortest int) []piece {
	var pieces []piece
	moves, from := p.moves, 0
	busyUntil := time.Duration(-1)
	for i, m := range moves[:len(moves)-1] {
		if m.change != 0 && i+1-from >= shortest && busyUntil < m.start && m.end < moves[i+1].start {
			pieces = append(pieces, piece{p.key, p.initial, moves[from : i+1]})
			p.initial, from = c.changes.at(m.change).after, i+1
		}
		busyUntil = max(busyUntil, m.end)
	}
	return append(pieces, piece{p.key, p.initial, moves[from:]})
}

// narrow returns the first part of a refuted piece that is refuted by itself.
func (c *checker) narrow(p piece) piece {
	steps := stepsToStart
	for _, part := range c.cut(p, 1) {
		if c.search(part, &steps) == porcupine.Illegal {
			return part
		}
	}
	return p
}

// search runs porcupine on a piece, and takes what it used from steps.
func (c *checker) search(p piece, steps *int) porcupine.CheckResult {
	if c.fitsAsSent(p) {
		return porcupine.Ok
	}
	if len(p.moves) > longestPiece || *steps < len(p.moves) {
		return porcupine.Unknown
	}
	allowed := min(*steps, stepsPerPiece)
	left := allowed
	legal := porcupine.CheckOperations(c.model(p, &left), p.operations())
	*steps -= allowed - max(left, 0)
	switch {
	case legal:
		return porcupine.Ok
	case left < 0:
		return porcupine.Unknown
	}
	return porcupine.Illegal
}

// fitsAsSent tries the order in which the moves were sent. Porcupine would try it
// first too, but costs far more to start than a quiet key takes to check.
func (c *checker) fitsAsSent(p piece) bool {
	state, legal := c.versions.at(p.initial), true
	for i := 0; legal && i < len(p.moves); i++ {
		legal, state = c.step(p.key, state, &p.moves[i])
	}
	return legal
}

// step reports whether a move can be made in a state, and returns the state after it.
func (c *checker) step(key keyID, state *version, m *move) (bool, *version) {
	if m.op != 0 && !c.fits(c.ops.at(m.op), key, &state.contents, sameValue) {
		return false, state
	}
	if m.change != 0 {
		return true, c.versions.at(c.changes.at(m.change).after)
	}
	return true, state
}

func (p piece) operations() []porcupine.Operation {
	operations := make([]porcupine.Operation, len(p.moves))
	for i := range p.moves {
		m := &p.moves[i]
		operations[i] = porcupine.Operation{Input: m, Call: int64(m.start), Return: int64(m.end)}
	}
	return operations
}

// model is a register whose state is a *version. Once left is below zero it refuses
// every step, which ends the search.
func (c *checker) model(p piece, left *int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return c.versions.at(p.initial) },
		Step: func(state, input, _ any) (bool, any) {
			if *left--; *left < 0 {
				return false, state
			}
			return c.step(p.key, state.(*version), input.(*move))
		},
	}
}

func sameValue(state, shown *contents) bool {
	return state.exists() == shown.exists() && (shown.form != whole || state.value == shown.value)
}

func (c *checker) proveNoOrder(p piece) proof {
	const shown = 8
	result := proofOf(RuleNoOrder, fmt.Sprintf("No order of the %s on %s from %s on explains what was answered.",
		counted(len(p.moves), "operation", "operations"), c.quote(p.key), seconds(p.moves[0].start)), c.origin(c.versions.at(p.initial)))
	for _, m := range p.moves[max(0, len(p.moves)-shown):] {
		result.witnesses = append(result.witnesses, cmp.Or(m.op.witness(), c.source(c.changes.at(m.change))))
	}
	return result
}
