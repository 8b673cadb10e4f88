package inspect

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/etcdbench/etcdbench/internal/boltfile"
)

// This file works out what bbolt would make of a file's records.

// A leafRecord is the bytes that a record takes in its leaf, with two flags.
type leafRecord uint32

const (
	startsLeaf leafRecord = 1 << 31
	dead       leafRecord = 1 << 30
	bytesMask             = dead - 1
)

func (r leafRecord) bytes() int64 { return int64(r & bytesMask) }

// A layout is the records of the bucket of keys, in order and in their leaves.
type layout struct {
	pageSize int64
	records  []leafRecord
	// leaves has the bytes of each leaf's pages.
	leaves []int64
}

// eachLeaf yields the bytes of a leaf's pages, and its records.
func (l *layout) eachLeaf(yield func(int64, []leafRecord) bool) {
	rest := l.records
	for _, bytes := range l.leaves {
		end := 1 + slices.IndexFunc(rest[1:], func(r leafRecord) bool { return r&startsLeaf != 0 })
		if end == 0 {
			end = len(rest)
		}
		if !yield(bytes, rest[:end]) {
			return
		}
		rest = rest[end:]
	}
}

// shares divides the pages of each leaf between its live and its dead records.
func (l *layout) shares() (live, history int64) {
	for bytes, records := range l.eachLeaf {
		var kept int64
		for r := range alive(records) {
			kept += r.bytes()
		}
		own := int64(float64(bytes) * float64(kept) / float64(sizeOf(records)-boltfile.HeaderSize))
		live, history = live+own, history+bytes-own
	}
	return live, history
}

func alive(records []leafRecord) iter.Seq[leafRecord] {
	return func(yield func(leafRecord) bool) {
		for _, r := range records {
			if r&dead == 0 && !yield(r) {
				return
			}
		}
	}
}

func sizeOf(records []leafRecord) int64 {
	size := int64(boltfile.HeaderSize)
	for _, r := range records {
		size += r.bytes()
	}
	return size
}

// A packer adds up the pages of leaves, and of the branches above them.
type packer struct {
	pageSize int64
	// fill is the share of a page to which a node that has to be split is filled.
	fill   float64
	leaves tally
}

const leastRecords = 2

// pack writes a node as bbolt does: one that is too large is split, but never into
// parts of fewer than two records.
func (p *packer) pack(node []leafRecord) {
	for left := sizeOf(node); len(node) > 0; {
		count, size := len(node), left
		if count > 2*leastRecords && size >= p.pageSize {
			count, size = leastRecords, sizeOf(node[:leastRecords])
			for ; count < len(node)-leastRecords-1 && float64(size+node[count].bytes()) <= p.fill*float64(p.pageSize); count++ {
				size += node[count].bytes()
			}
		}
		p.leaves.add((size + p.pageSize - 1) / p.pageSize * p.pageSize)
		node, left = node[count:], left-size+boltfile.HeaderSize
	}
}

// revisionSize is that of the keys by which etcd files its records.
const revisionSize = 17

// total includes the branches.
func (p *packer) total() int64 {
	bytes, fanOut := p.leaves.bytes, int64(appendFill*float64(p.pageSize))/(boltfile.HeaderSize+revisionSize)
	for level := p.leaves.count; level > 1; bytes += level * p.pageSize {
		level = (level + fanOut - 1) / fanOut
	}
	return bytes
}

// etcd fills pages further when it appends, as a defragmentation does, than bbolt does otherwise.
const appendFill, usualFill = 0.9, 0.5

// repacked gives the bytes of the bucket after a defragmentation.
func repacked(pageSize int64, records iter.Seq[leafRecord]) int64 {
	const transaction = 10_000
	p, node := packer{pageSize: pageSize, fill: appendFill}, make([]leafRecord, 0, transaction)
	for r := range records {
		if node = append(node, r); len(node) == transaction {
			p.pack(node)
			node = node[:0]
		}
	}
	p.pack(node)
	return p.total()
}

// A leaf is one as a compaction leaves it.
type leaf struct {
	records []leafRecord
	// untouched is the bytes of its pages if nothing has changed it, and otherwise zero.
	untouched int64
	// thinned is set if it has lost a record.
	thinned bool
}

// compacted gives the bytes of the bucket once its dead records are deleted, which etcd
// does in batches.
func (l *layout) compacted() int64 {
	const batchRecords = 1000
	p, order := packer{pageSize: l.pageSize, fill: usualFill}, rand.New(rand.NewPCG(1, 1))
	var batch []leaf
	var visited int
	commit := func() {
		l.rebalance(batch, order)
		for _, n := range batch {
			if n.untouched > 0 {
				p.leaves.add(n.untouched)
			} else {
				p.pack(n.records)
			}
		}
		batch, visited = batch[:0], 0
	}
	for bytes, records := range l.eachLeaf {
		n := leaf{records: slices.Clip(records), untouched: bytes}
		if slices.ContainsFunc(records, func(r leafRecord) bool { return r&dead != 0 }) {
			n = leaf{records: slices.Collect(alive(records)), thinned: true}
		}
		if batch, visited = append(batch, n), visited+len(records); visited >= batchRecords {
			commit()
		}
	}
	commit()
	return p.total()
}

// rebalance has each leaf that is left with one record, or with little, join the one before
// it. bbolt takes them in no order, so one that has been joined already may stay.
func (l *layout) rebalance(batch []leaf, order *rand.Rand) {
	for _, i := range order.Perm(len(batch)) {
		n := &batch[i]
		if !n.thinned || len(n.records) == 0 ||
			len(n.records) >= leastRecords && float64(sizeOf(n.records)) > usualFill/2*float64(l.pageSize) {
			continue
		}
		for before := i - 1; before >= 0; before-- {
			if into := &batch[before]; len(into.records) > 0 {
				into.records, n.records = append(into.records, n.records...), nil
				into.untouched = 0
				break
			}
		}
	}
}
