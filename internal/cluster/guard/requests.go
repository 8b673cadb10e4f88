package guard

import (
	"slices"

	"github.com/etcdbench/etcdbench/history"
)

// isWrite reports whether a request may go through raft as a write.
func isWrite(r history.Request) bool {
	if r.Txn != nil {
		return slices.ContainsFunc(r.Txn.Then, isWrite) || slices.ContainsFunc(r.Txn.Else, isWrite)
	}
	return r.Put != nil || r.Delete != nil || r.Grant != nil || r.Revoke != nil
}

// soleWrite gives what a request of an API server's shape does if it succeeds, and whether it
// succeeds only on a key that exists.
func soleWrite(r history.Request) (write history.Request, exists bool) {
	if r.Txn == nil || len(r.Txn.Then) != 1 {
		return r, false
	}
	write = r.Txn.Then[0]
	return write, slices.ContainsFunc(r.Txn.If, func(c history.Compare) bool {
		same := write.Put != nil && write.Put.Key == c.Key || write.Delete != nil && write.Delete.Key == c.Key
		positive := c.Relation == history.Equal && c.Number > 0 || c.Relation == history.Greater && c.Number >= 0
		return same && positive && c.End == "" && c.Field == history.FieldModRevision
	})
}
