// Package checker judges a history: did etcd keep its guarantees?
//
// # The replay
//
// etcd's answers name revisions, and those give the order of the calls, so nothing has to be
// searched for. The replay applies each write at its revision, compares whatever changed nothing
// with the state just after its own, and checks that no revision disagrees with the clock. If all
// fits, it has exhibited a legal order. It leaves a timeline of changes, against which watches,
// leases and compactions are judged.
//
// A write of unknown outcome is open: it may take effect at any later time. It is credited with
// a revision once something shows its value. A revision that nothing shows is blind. The replay
// assumes a hidden change there only if an answer needs one and an open call or a lease can have
// caused it, and in the end every blind revision must have had a cause of its own.
//
// Porcupine checks each key once more, taking no order from revisions. Calls of the Kubernetes API
// show less, and have an engine of their own, with a cut of its own in api_cut.go.
//
// # The cut
//
// Records are read into a ledger. Every so often the checker draws a cut: a time a little behind
// the last record, and the last revision known to exist by then. It replays up to that revision,
// judges the calls and messages that ended by that time, and forgets them. The end of the history
// is one more cut, so a short history and a long one take the same path.
//
//	forgotten   | changes only   | replayed now     | read, not yet judged
//	------------+----------------+------------------+---------------------> revisions
//	       settled.past   settled.revision     next.revision
//
// What crosses a cut is each live key's last change, the recent past, what watches still owe, the
// open calls, the leases, and the blind revisions that await a cause.
//
// # Why forgetting is sound
//
// A linearizable call that is sent after the cut's time cannot lie before its revision, so the
// state at the cut is all that it needs. Other records may reach further back: a read at an old
// revision, a watch from one, the first sight of an open write, a very slow answer, or a lie.
// Nothing rests on a guess that none will come. Each record is tested for it, and one that the
// remembered past cannot settle with certainty becomes a hint. A pass that ends with new hints is
// thrown away. The next one reads those records ahead, or cuts later, and so has them in hand when
// it replays their revisions. Only a pass that needed nothing more gives the report.
//
// Dormant things, such as an open write that nothing has shown for long, are dropped once there
// are many. They can only ever excuse something, so a pass without them is stricter: if it finds no
// fault, there is none, and if it does, the next pass keeps them. The history is their store, and
// no open write is ever ruled out by its age.
//
// The limits thus decide what a check costs, and not whether it passes. The tests force cuts every
// few records, and compare the verdict and the properties with those of one piece.
//
// # Restores
//
// A restore begins an epoch, with a ledger, a replay and a cut of its own. The replay of the old
// epoch copies the store into the new ledger as it passes the snapshot's revision. If it has passed
// that before the restore is read, the restore is a hint. An epoch that is over leaves only its
// report, and a log of what the restores lost.
//
// # Files
//
//	read_*    records into the ledger: calls, keys, versions, watches, leases, epochs
//	cut*      where to cut, what is late, what is forgotten, and the passes
//	replay_*  the store, open calls, hidden changes, and the clocks
//	judge_*   the properties, and porcupine
//	report*   findings joined by their cause, put in words, with their evidence
//	damage*   which members' answers may come from files that the run damaged
//	api_*     the engine for the Kubernetes API
package checker
