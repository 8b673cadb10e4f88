package inspect

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/units"
)

const (
	// guessedSpan is what a history without times is taken to cover: the most that
	// Kubernetes' compactor leaves.
	guessedSpan = 10 * time.Minute
	// A twin's run is short enough that no resource grows by more than mostGrowth in it,
	// as far as its bounds allow.
	shortestRun, longestRun = 5 * time.Second, time.Minute
	mostGrowth              = 0.06
	mostWorkloads           = 60
	// largestValue leaves room in a request for the key and the guard.
	largestValue = requestLimitBytes - 2<<10
)

// A twin replays the last part of what was counted. All before it is its starting population.
type twin struct {
	*Report
	scale float64
	parts []twinPart
	// span is the time that the timed writes of its models took.
	span, duration time.Duration
	guessed        bool
}

type twinPart struct {
	model
	name string
	// encoding is the one that most of its objects have, and share its part of the data.
	encoding string
	share    float64
}

// Twin gives a scenario that imitates the source at a scale. Of all that was read, it
// has only numbers and the names of Kubernetes resources.
func (r *Report) Twin(scale float64) (string, error) {
	t := &twin{Report: r, scale: scale}
	t.gather()
	if len(t.parts) == 0 {
		return "", errors.New("there are no keys to imitate")
	}
	t.time()
	root := yamltree.NewMapping()
	root.Set("version", yamltree.Raw(1)).Comments = t.preface()
	root.Set("description", yamltree.Raw("What does the traffic of one real cluster do to etcd?"))
	root.Set("duration", yamltree.Text(units.FormatDuration(t.duration)))
	root.Set("cluster", t.cluster()).BlankAbove = true
	workloads := root.Set("workloads", yamltree.NewList())
	workloads.BlankAbove = true
	idle := !slices.ContainsFunc(t.parts, func(p twinPart) bool { return t.replayed(p).all() > 0 })
	for i, p := range t.parts {
		workloads.Items = append(workloads.Items, t.workload(p, idle && i == 0))
	}
	// Only the classes of size are written on one line each.
	return root.Emit(func(_ *yamltree.Node, depth int, _ bool) bool { return depth < 4 }), nil
}

func (t *twin) gather() {
	data := totalOf(t.Resources)
	others, taken, trusted := 0, map[string]bool{}, t.trustedRoots()
	for i, r := range t.Resources {
		m := t.models[i]
		if !trusted[strings.TrimSuffix(r.Prefix, m.path+"/")] {
			m.path = ""
		}
		if m.objects == 0 && m.counted.all() == 0 {
			continue
		}
		p := twinPart{model: m, encoding: "protobuf", share: float64(r.total()) / float64(max(data, 1))}
		if len(r.Encodings) > 0 && (r.Encodings[0].Name == "json" || r.Encodings[0].Name == encrypted) {
			p.encoding = r.Encodings[0].Name
		}
		if len(t.parts) == mostWorkloads {
			rest := &t.parts[mostWorkloads-1]
			rest.merge(m)
			rest.name, rest.path = "the-rest", "the-rest"
			rest.leases = leaseUse{}
			rest.share += p.share
			continue
		}
		if p.path == "" {
			others++
			p.path = "other-" + strconv.Itoa(others)
		}
		base := strings.ReplaceAll(p.place.name(), ".", "-")
		if base = strings.TrimRight(base[:min(len(base), 56)], "-"); base[0] <= '9' {
			base = "r" + base
		}
		p.name = base
		for n := 2; taken[p.name] || p.name == "the-rest"; n++ {
			p.name = base + "-" + strconv.Itoa(n)
		}
		taken[p.name] = true
		t.parts = append(t.parts, p)
	}
}

// trustedRoots gives those with signs of Kubernetes. A directory named registry may be any
// program's, with private names in it.
func (t *twin) trustedRoots() map[string]bool {
	trusted := map[string]bool{}
	for i, r := range t.Resources {
		path := t.models[i].path
		if root := strings.TrimSuffix(r.Prefix, path+"/"); r.ofAPIServer() ||
			slices.Contains(cluster.KubernetesRoots, root) &&
				slices.Contains([]string{"pods", "minions", "configmaps", "serviceaccounts"}, path) {
			trusted[root] = true
		}
	}
	return trusted
}

func (t *twin) time() {
	t.guessed = t.Writes == nil || t.Writes.Timed == nil
	seconds := longestRun.Seconds()
	if t.guessed {
		// A longer run of guesses would tell no more.
		seconds = 2 * shortestRun.Seconds()
		t.span = guessedSpan
		for i := range t.parts {
			t.parts[i].timed = t.parts[i].counted
		}
	} else {
		t.span = time.Duration(t.Writes.Timed.Seconds * float64(time.Second))
	}
	for _, p := range t.parts {
		if change := math.Abs(float64(p.timed.creates - p.timed.deletes)); p.share >= 0.01 && change > 0 {
			seconds = min(seconds, mostGrowth*float64(p.objects)/change*t.span.Seconds())
		}
	}
	t.duration = min(max(time.Duration(seconds)*time.Second, shortestRun), max(t.span.Truncate(time.Second), time.Second))
}

// replayed is what a part writes while the twin's clock runs.
func (t *twin) replayed(p twinPart) writeMix {
	return p.timed.times(t.scale * t.duration.Seconds() / t.span.Seconds())
}

// preface gives the paragraphs of the file's opening comment.
func (t *twin) preface() []string {
	origin := fmt.Sprintf("A twin of an etcd with %s in a database of %s, at a scale of %g. "+
		"It was written by etcdbench inspect, and holds no object's name, namespace or value: "+
		"only the names of resources, and numbers.", words.Count(t.Source.Keys, "key"), bytesText(t.Space.Size), t.scale)
	var rates string
	switch {
	case t.Writes == nil:
		rates = "ITS RATES ARE GUESSES, and cover no span of time: the cluster was not watched."
	case t.guessed:
		rates = fmt.Sprintf("ITS RATES ARE GUESSES. The history has %s, but no heartbeats that tell their time, "+
			"so they are taken to cover %s. Their mix is as it was found.",
			words.Count(t.Writes.Count, "write"), units.FormatDuration(guessedSpan))
	default:
		span := t.Writes.Timed
		rates = fmt.Sprintf("Its rates cover a span of %s, timed by the %s, with %s.",
			results.Seconds.Format(span.Seconds), span.Clock, words.Count(span.Count, "write"))
	}
	return []string{origin, "", rates, "", "It starts as the database was one duration before it was read, " +
		"with the history that it had then, and ends as it was read. " +
		"Raise duration to see what comes next. Free pages are not imitated."}
}

func (t *twin) cluster() *yamltree.Node {
	settings := yamltree.NewMapping()
	room := units.Size(2 * t.scale * float64(t.Space.Size-t.Space.Free))
	quota := settings.Set("quota", yamltree.Raw(max(2*units.GiB, (room/units.GiB+1)*units.GiB)))
	switch {
	case t.Source.Quota > 0:
		quota.Comments = []string{"The original's quota is " + bytesText(t.Source.Quota) + "."}
	case slices.Contains(t.Source.Alarms, "NOSPACE"):
		quota.Comments = []string{"The original was full at about " + bytesText(t.Space.Size) + "."}
	}
	quota.Comments = append(quota.Comments, "This one leaves the twin room to grow.")
	if file := t.Source.File; file != nil && file.Compacted == 0 {
		compaction := settings.Set("compaction", yamltree.Raw("off"))
		compaction.Comments = []string{"The original had never been compacted. Kubernetes compacts every 5m."}
	}
	return settings
}

// workload imitates a part. With forceWrites it gets some writes though it had none, since a run
// without any proves nothing.
func (t *twin) workload(p twinPart, forceWrites bool) *yamltree.Node {
	load, all := t.replayed(p), p.counted.times(t.scale)
	end := max(scaled(p.objects, t.scale), min(p.objects, 1))
	objects := max(end-load.creates+load.deletes, 0)
	before := writeMix{max(all.creates-load.creates, 0), max(all.updates-load.updates, 0), max(all.deletes-load.deletes, 0)}
	// Of the earlier creates, those that no delete matches are of objects that are still there.
	fresh := min(max(before.creates-before.deletes, 0), objects)

	w := yamltree.NewMapping()
	w.Comments = []string{results.Ratio.Format(p.share) + " of the data, in " + words.Count(p.objects, "object") + "."}
	set := func(key, value string) *yamltree.Node { return w.Set(key, yamltree.Raw(value)) }
	count := func(key string, n int64, comment string) {
		if n > 0 {
			w.Set(key, yamltree.Raw(n)).LineComment = comment
		}
	}
	set("type", "objects")
	set("name", strconv.Quote(p.name))
	set("resource", strconv.Quote(p.path))
	if p.encoding != "protobuf" {
		set("encoding", p.encoding)
	}
	w.Set("objects", yamltree.Raw(objects))
	count("compacted", objects-fresh, "of those, written before the last compaction")
	count("rewritten", before.updates, "updates in the history at the start")
	count("removed", min(before.creates, before.deletes), "objects that came and went in it")
	count("purged", before.deletes-before.creates, "older objects that were deleted in it")
	count("key-size", min(p.keyBytes/max(p.objects, 1), 1024), "")
	if ttl := p.ttl(); ttl > 0 {
		set("ttl", units.FormatDuration(ttl))
	}

	rate, remark := float64(load.all())/t.duration.Seconds(), "writes a second"
	if forceWrites {
		rate = 1
	}
	if rate > 0 && (t.guessed || forceWrites) {
		remark += "; a guess"
	}
	set("rate", floored(rate)).LineComment = remark
	if load.creates > 0 {
		set("creates", floored(100*float64(load.creates)/float64(load.all()))+"%")
	}
	if load.deletes > 0 {
		set("deletes", floored(100*float64(load.deletes)/float64(load.all()))+"%")
	}
	sizes := w.Set("sizes", yamltree.NewList())
	if t.losesSizes(p) {
		sizes.Comments = []string{"AT THIS SCALE its rare large objects are too few to keep its bytes in proportion."}
	}
	for _, c := range p.sizeClasses() {
		class := yamltree.NewMapping()
		class.Set("size", yamltree.Raw(min(c.size, largestValue)))
		class.Set("objects", yamltree.Raw(c.objects))
		class.Set("writes", yamltree.Raw(c.writes))
		class.Set("deletes", yamltree.Raw(c.deletes))
		sizes.Items = append(sizes.Items, class)
	}
	return w
}

// losesSizes says whether whole objects miss the part's bytes by more than a tenth.
func (t *twin) losesSizes(p twinPart) bool {
	var due, got float64
	for _, c := range p.sizeClasses() {
		due, got = due+t.scale*float64(c.objects*c.size), got+float64(scaled(c.objects, t.scale)*c.size)
	}
	return p.share >= 0.01 && math.Abs(got-due) > due/10
}

// floored keeps four digits, and rounds down: a rate a little too high would add a write,
// and shares a little too high would pass the whole.
func floored(x float64) string {
	if x == 0 {
		return "0"
	}
	decimals := max(3-int(math.Floor(math.Log10(x))), 0)
	unit := math.Pow10(decimals)
	return strconv.FormatFloat(math.Floor(x*unit+1e-9)/unit, 'f', -1, 64)
}
