package checker

// server is a process that is known to have sent some answers, so that its revision
// never falls between them. One of its fields is set.
type server struct {
	member string
	stream *stream
}

// serverOf takes no member's name on trust in a shared cluster, where an endpoint may be
// a balancer in front of several.
func (l *ledger) serverOf(s *stream) server {
	if s.member == "" || l.cluster.Shared {
		return server{stream: s}
	}
	return server{member: s.member}
}

// start returns a revision before which the watch cannot have started, with the proof of
// that. It takes the trouble only if the result can lie above the revision in question.
//
// etcd 3.7 reads the header for the answer to a create after it has started the watch, so
// a watch from now may begin at or below that header. But it begins above any revision
// that its server had shown before it was asked for.
func (d *delivery) start(inQuestion int64) (int64, witness) {
	w := d.watch
	if w.Revision != 0 || inQuestion > w.createdAt {
		return w.Revision, 0
	}
	if d.reached == nil {
		d.reached = d.revisionsShown()
	}
	shown := d.reached[d.serverOf(w.stream)]
	// etcd 3.5 starts it after the header, which may be older than an event just sent.
	revision := min(shown.before(w.asked), w.createdAt)
	if revision == 0 {
		return 0, 0
	}
	return revision + 1, shown.reached(revision).by
}

// revisionsShown says by when each server had shown each revision. It has an entry for
// every stream that carried a message.
func (l *ledger) revisionsShown() map[server]*latest {
	shown := map[server]*latest{}
	for id, m := range l.messages.all() {
		by := l.serverOf(l.streamOf(m))
		if shown[by] == nil {
			shown[by] = &latest{}
		}
		if m.kind() != compactedMessage {
			shown[by].add(mark{m.revision, m.time, id.witness()})
		}
	}
	for id, o := range l.ops.all() {
		if marks := shown[server{member: l.member(o)}]; marks != nil && o.ordered() && !o.early {
			marks.add(mark{o.revision, o.end, id.witness()})
		}
	}
	return shown
}
