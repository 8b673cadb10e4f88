package results

import (
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// effect is as much of a request as it takes to tell from the answer whether a
// key changed.
type effect struct {
	put, delete bool
	// then and otherwise are the branches of a transaction.
	then, otherwise []effect
}

func effectOf(r *history.Request) effect {
	if r.Txn == nil {
		return effect{put: r.Put != nil, delete: r.Delete != nil}
	}
	return effect{then: effectsOf(r.Txn.Then), otherwise: effectsOf(r.Txn.Else)}
}

// effectsOf leaves out the reads at the end of a branch, which is mostly all of
// the second.
func effectsOf(requests []history.Request) []effect {
	var effects []effect
	for i := range requests {
		if requests[i].Range == nil {
			effects = append(effects, make([]effect, i-len(effects))...)
			effects = append(effects, effectOf(&requests[i]))
		}
	}
	return effects
}

func (e effect) mayDelete() bool {
	return e.delete || slices.ContainsFunc(e.then, effect.mayDelete) || slices.ContainsFunc(e.otherwise, effect.mayDelete)
}

// markedForDeletion says whether the reply to a delete through the API is that of a pod which it
// rewrote, to mark it for deletion.
func markedForDeletion(reply *history.Response) bool {
	return reply.Count == 0 && len(reply.KVs) > 0 && reply.Revision > 0
}

// changed says whether a request with the given reply changed a key.
func (e effect) changed(reply *history.Response) bool {
	if e.put || e.delete && reply.Count > 0 {
		return true
	}
	branch := e.otherwise
	if reply.Succeeded {
		branch = e.then
	}
	for i, step := range branch {
		if step.put || i < len(reply.Responses) && step.changed(&reply.Responses[i]) {
			return true
		}
	}
	return false
}

// stored says whether a request with the given reply put a value.
func (e effect) stored(reply *history.Response) bool {
	branch := e.otherwise
	if reply.Succeeded {
		branch = e.then
	}
	return e.put || slices.ContainsFunc(branch, func(step effect) bool { return step.put })
}
