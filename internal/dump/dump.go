// Package dump writes a history as JSON lines, for jq and for people.
//
// It streams, so a history of any length will do. A filter by keys follows each call to its
// answer, and cuts lists and watch messages down to those keys, so that what is printed is all
// that the run knew of them.
package dump

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/etcdbench/etcdbench/history"
)

// A KeyRange runs from key up to, but without, end. The end "\x00" is no bound.
type KeyRange struct{ key, end string }

// Key gives the range of one key.
func Key(key string) *KeyRange { return &KeyRange{key, key + "\x00"} }

// Prefix gives the range of the keys that start with it.
func Prefix(prefix string) *KeyRange {
	return &KeyRange{prefix, clientv3.GetPrefixRangeEnd(prefix)}
}

// overlaps takes key and end as a request gives them.
func (r *KeyRange) overlaps(key, end string) bool {
	if end == "" {
		end = key + "\x00"
	}
	return (r.end == "\x00" || key < r.end) && (end == "\x00" || r.key < end)
}

// A Filter chooses records.
type Filter struct {
	// From and To are on the history's clock, and both included.
	From, To time.Duration
	// Keys is nil if every record will do.
	Keys *KeyRange
	// open holds the calls that touch the keys, until their answers.
	open map[uint64]bool
}

// Write prints all that comes before any damage.
func Write(w io.Writer, records history.Records, filter Filter) (err error) {
	filter.open = map[uint64]bool{}
	out := bufio.NewWriterSize(w, 1<<16)
	defer func() { err = errors.Join(err, out.Flush()) }()
	var fields bytes.Buffer
	encoder := json.NewEncoder(&fields)
	encoder.SetEscapeHTML(false)
	names := map[reflect.Type]string{}
	for record, err := range records {
		if err != nil {
			return err
		}
		if !filter.keep(record) {
			continue
		}
		fields.Reset()
		if err := encoder.Encode(record); err != nil {
			return err
		}
		kind := reflect.TypeOf(record).Elem()
		if names[kind] == "" {
			names[kind] = strings.ToLower(wordStart.ReplaceAllString(kind.Name(), "-$0"))
		}
		if _, err := fmt.Fprintf(out, `{"record":%q,"seconds":%.6f,%s`, names[kind], record.When().Seconds(), fields.Bytes()[1:]); err != nil {
			// Flush returns it.
			return nil
		}
	}
	return nil
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// keep must see every record. It cuts those that it keeps down to the keys.
func (f *Filter) keep(record history.Record) bool {
	return (f.Keys == nil || f.concernsKeys(record)) && f.From <= record.When() && record.When() <= f.To
}

func (f *Filter) concernsKeys(record history.Record) bool {
	switch r := record.(type) {
	case *history.Call:
		if f.touches(r.Request) {
			f.open[r.ID] = true
			return true
		}
	case *history.Answer:
		if f.open[r.Call] {
			delete(f.open, r.Call)
			f.trim(&r.Response)
			return true
		}
	case *history.WatchCall:
		return r.Create != nil && f.Keys.overlaps(r.Create.Key, r.Create.End)
	case *history.WatchAnswer:
		r.Events = slices.DeleteFunc(r.Events, func(e history.Event) bool { return !f.Keys.overlaps(e.KV.Key, "") })
		return len(r.Events) > 0
	}
	return false
}

func (f *Filter) touches(r history.Request) bool {
	switch {
	case r.Range != nil:
		return f.Keys.overlaps(r.Range.Key, r.Range.End)
	case r.Put != nil:
		return f.Keys.overlaps(r.Put.Key, "")
	case r.Delete != nil:
		return f.Keys.overlaps(r.Delete.Key, r.Delete.End)
	case r.Txn != nil:
		return slices.ContainsFunc(r.Txn.Then, f.touches) || slices.ContainsFunc(r.Txn.Else, f.touches) ||
			slices.ContainsFunc(r.Txn.If, func(c history.Compare) bool { return f.Keys.overlaps(c.Key, c.End) })
	}
	return false
}

func (f *Filter) trim(r *history.Response) {
	r.KVs = slices.DeleteFunc(r.KVs, func(kv history.KeyValue) bool { return !f.Keys.overlaps(kv.Key, "") })
	for i := range r.Responses {
		f.trim(&r.Responses[i])
	}
}
