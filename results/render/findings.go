package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

func (p *page) findings(findings []results.Finding) {
	for _, f := range findings {
		p.entry(doubt, "Finding", string(f.ID)+": "+f.Summary)
		if f.Evidence != "" {
			p.entry(faint, "  evidence", f.Evidence)
		}
		if f.Remedy != "" {
			p.entry(faint, "  remedy", f.Remedy)
		}
	}
}

// Diagnosis writes what watching a cluster showed, and what it could not.
func Diagnosis(w io.Writer, d *results.Diagnosis, options Options) error {
	p := &page{color: options.Color}
	watched := fmt.Sprintf(" in %s on %s of etcd %s", moment(d.Watched), words.Count(len(d.Cluster.Members), "member"), d.Cluster.Version)
	switch {
	case len(d.Findings) > 0:
		p.entry(bad, "SICK", words.Count(len(d.Findings), "finding")+watched+".")
	case !d.DisksSeen:
		p.entry(doubt, "INCONCLUSIVE", "Nothing wrong was seen"+watched+", but not every disk could be seen.")
	case len(d.Notices) > 0:
		p.entry(good, "NO FINDING", "Nothing wrong was seen"+watched+", but not all could be judged.")
	default:
		p.entry(good, "NO FINDING", "Nothing wrong was seen"+watched+".")
	}
	p.findings(d.Findings)
	for _, m := range d.Cluster.Members {
		database := phrase(m.Metrics, "db-size.end", results.Bytes, "database %s")
		if database != "" && d.Cluster.Quota > 0 {
			database += " of " + results.Bytes.Format(float64(d.Cluster.Quota))
		}
		figures := []string{
			database + phrase(m.Metrics, "db-in-use.end", results.Bytes, ", %s in use"),
			phrase(m.Metrics, "keys.end", results.Count, "keys %s"),
			phrase(m.Metrics, "raft-entries", results.Count, "raft entries %s"),
			phrase(m.Metrics, "memory.max", results.Bytes, "memory %s"),
		}
		text := strings.TrimSpace(sentence(figures...) + " " + sentence(diskPhrases(m.Buckets)...))
		p.entry(bold, m.Name, cmp.Or(text, "No figures."))
	}
	for _, n := range d.Notices {
		p.entry(doubt, "Note", n.Summary)
	}
	return p.writeTo(w)
}
