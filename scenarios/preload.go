package scenarios

import (
	"path/filepath"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/units"
)

// Preload is the database on which the members start. The zero value is an empty
// one. After Load, it has either both Size and Keys, or an absolute Snapshot.
type Preload struct {
	Size          units.Size  `yaml:"size" min:"1MiB" max:"1TiB" doc:"The size of the database file. The default follows from keys."`
	Keys          int         `yaml:"keys" min:"1" max:"100000000" doc:"How many keys it holds. The default is one for each 4KiB in use."`
	Fragmentation units.Ratio `yaml:"fragmentation" min:"0" max:"95%" doc:"The share of the file that is free, and that a defragmentation would give back."`
	Snapshot      string      `yaml:"snapshot" doc:"A file from etcdctl snapshot save, or a member's db file, in place of the other settings. It is only read."`
}

// InUse is the part of a generated database that is not free.
func (p Preload) InUse() units.Size {
	return units.Size(float64(p.Size) * (1 - float64(p.Fragmentation)))
}

// The bytes of the database for each key. The least holds a key and a short value,
// and the most keeps every value below etcd's limit on a request.
const (
	leastPerKey = 256
	usualPerKey = 4 * units.KiB
	mostPerKey  = units.MiB
)

type preloadForm struct{ structForm }

func (form preloadForm) decode(d *decoder, n *yamltree.Node, f field) {
	before := len(*d.Problems)
	form.structForm.decode(d, n, f)
	if len(*d.Problems) > before || len(n.Entries) == 0 {
		return
	}
	p := f.value.Addr().Interface().(*Preload)
	switch {
	case p.Snapshot != "" && *p != Preload{Snapshot: p.Snapshot}:
		d.Add(n.Where("snapshot"), "%s has a snapshot, which brings its own size, keys and fragmentation; "+
			"remove those, or the snapshot", f.label)
	case p.Snapshot != "":
		if !filepath.IsAbs(p.Snapshot) {
			p.Snapshot = filepath.Join(n.Where("snapshot").Source.Dir, p.Snapshot)
		}
		// A result's copy of the scenario lies in another directory.
		var err error
		if p.Snapshot, err = filepath.Abs(p.Snapshot); err != nil {
			d.Add(n.Where("snapshot"), "%s.snapshot: %v; give the whole path", f.label, err)
		}
	case p.Size == 0 && p.Keys == 0:
		d.Add(n.At, "%s does not say what to load; add size, keys or snapshot", f.label)
	case p.Size == 0:
		size := units.Size(float64(p.Keys) * float64(usualPerKey) / (1 - float64(p.Fragmentation)))
		p.Size = min(max(size/units.KiB*units.KiB, units.MiB), 1024*units.GiB)
	case p.Keys == 0:
		p.Keys = int(min(p.InUse()/usualPerKey, 100_000_000))
	case p.InUse()/units.Size(p.Keys) < leastPerKey:
		d.Add(n.Where("keys"), "%s has %d keys in %s, and a key takes at least %d bytes; write at most %d keys, or raise size",
			f.label, p.Keys, inUseText(*p), leastPerKey, p.InUse()/leastPerKey)
	case p.InUse() > mostPerKey*units.Size(p.Keys):
		d.Add(n.Where("keys"), "%s has %d keys in %s, and a key takes at most %s; write at least %d keys, or lower size",
			f.label, p.Keys, inUseText(*p), mostPerKey, (p.InUse()+mostPerKey-1)/mostPerKey)
	}
}

func inUseText(p Preload) string { return results.Bytes.Format(float64(p.InUse())) + " in use" }

func (preloadForm) encode(f field) *yamltree.Node {
	if f.value.IsZero() {
		return nil
	}
	return encodeFields(slices.DeleteFunc(fieldsOf(f.value, f.label), field.isZero))
}

// schema gives no defaults, since each follows from the other settings.
func (form preloadForm) schema(f field) *jsonschema.Schema {
	return withoutDefaults(form.structForm.schema(f))
}

// protectSnapshots turns TLS on for a cluster that serves a user's data, unless the scenario
// decides. Without it, every user of the machine could read the snapshot's secrets.
func protectSnapshots(n *yamltree.Node, c *Cluster) {
	hasSnapshot := c.Preload.Snapshot != "" || c.Events != nil && c.Events.Preload.Snapshot != ""
	if hasSnapshot && n.Lookup("tls").Kind == yamltree.Null {
		c.TLS = true
	}
}

// checkPreload judges a cluster's preload beside its other settings.
func (d *decoder) checkPreload(n *yamltree.Node, c Cluster) {
	if d.decoded(n, "preload") && !d.failed[n.Get("quota")] && c.Preload.Size >= c.Quota {
		d.Add(n.Where("preload"), "a preload of %s leaves no room below the quota of %s, "+
			"so etcd would refuse every write; raise the quota or preload less",
			results.Bytes.Format(float64(c.Preload.Size)), c.Quota)
	}
}
