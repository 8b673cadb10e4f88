package render

import (
	"fmt"

	"github.com/etcdbench/etcdbench/results"
)

// events writes the figures of the events' own cluster, if they had one.
func (p *page) events(r *results.Result) {
	if r = r.Events; r == nil || r.Cluster == nil || len(r.Series) == 0 {
		return
	}
	p.line("")
	p.entry(bold, "Events", fmt.Sprintf("On a cluster of their own, of size %d:", len(r.Cluster.Members)))
	p.loadTable(r)
	p.entries("Clients", clientSentences(r.Metrics))
	p.entries("Worst member", etcdSentences(r))
	if r.Projection != nil {
		p.entry(bold, "Projection", r.Projection.Summary)
	}
	p.line("")
}
