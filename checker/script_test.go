package checker

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/etcdbench/etcdbench/history"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// TestScripts judges the histories in testdata, whose README gives their language.
// A case's name holds its verdict, which -update therefore cannot change; the golden
// files hold the wording.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		for _, script := range archive.Files {
			want, name, _ := strings.Cut(script.Name, ": ")
			report := judge(t, parse(string(script.Data)))
			var got []string
			for _, v := range report.Violations {
				got = append(got, string(v.Property))
			}
			if cmp.Or(strings.Join(got, " "), string(report.Verdict)) != want {
				t.Errorf("%s: %s: want %s, got %s", file, name, want, render(report))
			}
			if report.Verdict != OK || len(report.Excused)+len(report.Restores) > 0 {
				fmt.Fprintf(&text, "# %s\n%s\n", name, render(report))
			}
		}
		golden := strings.TrimSuffix(file, "txtar") + "golden"
		if *update {
			if err := os.WriteFile(golden, []byte(text.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(golden)
		if diff := gocmp.Diff(string(want), text.String()); err != nil || diff != "" {
			t.Errorf("%s differs; if that is right, run go test -update: %v\n%s", golden, err, diff)
		}
	}
}

// words is a part of a script's line.
type words []string

func (w words) has(word string) bool { return slices.Contains(w, word) }

func (w words) text(name string) string {
	for _, word := range w {
		if text, ok := strings.CutPrefix(word, name); ok {
			return text
		}
	}
	return ""
}

func (w words) number(name string) int64 { return number(cmp.Or(w.text(name), "0")) }

func number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		panic(err)
	}
	return n
}

func parse(script string) []history.Record {
	cluster := &history.Cluster{Members: []history.Member{{Name: "m0"}, {Name: "m1"}, {Name: "m2"}}}
	records := []history.Record{cluster, &history.Epoch{Revision: 1}}
	var calls uint64
	for line := range strings.Lines(script) {
		asked, answered, _ := strings.Cut(line, "->")
		w, answer := words(strings.Fields(asked)), words(strings.Fields(answered))
		switch {
		case len(w) == 0 || w[0] == "#":
			continue
		case w[0] == "cluster":
			cluster.Shared, cluster.AutoCompacts, cluster.Prefix = w.has("shared"), w.has("autocompacts"), w.text("prefix:")
			cluster.Members[2].Learner = w.has("learner")
			continue
		case w[0] == "alone":
			cluster.Members = cluster.Members[:1]
			continue
		case w[0] == "kubernetes":
			cluster.Shared, cluster.Prefix = true, "direct/"
			records = append(records, &history.ControlPlane{Registry: registry, EventTTL: 10 * time.Second})
			continue
		}
		from, to, isCall := strings.Cut(w[0], "-")
		start, member := time.Duration(number(from))*time.Second, "m0"
		if w = w[1:]; len(w[0]) == 2 && w[0][0] == 'm' {
			member, w = w[0], w[1:]
		}
		if w[0] == "api" && !isCall {
			records = append(records, parseAPIWatch(start, w[1:]))
			continue
		}
		if !isCall {
			records = append(records, parseOther(start, member, w)...)
			continue
		}
		calls++
		call := &history.Call{Time: start, ID: calls, Member: member, Purpose: history.PurposeLoad}
		if call.API = w[0] == "api"; call.API {
			call.Client, call.Request = "api0", parseAPIRequest(w[1:])
		} else {
			call.Request = parseRequest(w)
		}
		if w.has("background") {
			call.Purpose = history.PurposeBackground
		}
		if w.has("closing") {
			call.Purpose = history.PurposeClosing
		}
		if records = append(records, call); to != "" {
			a := parseAnswer(call.Request, answer)
			if call.API && a.Outcome == history.Succeeded {
				a.Response = parseAPIResponse(call.Request, answer)
			}
			a.Time, a.Call = time.Duration(number(to))*time.Second, calls
			records = append(records, a)
		}
	}
	slices.SortStableFunc(records, func(a, b history.Record) int { return cmp.Compare(a.When(), b.When()) })
	return records
}

func parseKeys(text string) (key, end string) {
	if text == "all" {
		return "\x00", "\x00"
	}
	key, end, _ = strings.Cut(strings.ReplaceAll(text, "+", "\x00"), "..")
	return key, end
}

func parseRequest(w words) history.Request {
	if w[0] == "txn" {
		txn := &history.Txn{}
		for part := range strings.SplitSeq(strings.Join(w[1:], " "), ";") {
			txn.Then = append(txn.Then, parseRequest(strings.Fields(part)))
		}
		return history.Request{Txn: txn}
	}
	name, text, _ := strings.Cut(w[1], "=")
	key, end := parseKeys(name)
	var r history.Request
	switch w[0] {
	case "get", "list":
		r.Range = &history.Range{
			Key: key, End: end, Limit: w.number("limit:"), Revision: w.number("at:"),
			Serializable: w.has("serializable"), CountOnly: w.has("countonly"), KeysOnly: w.has("keysonly"),
			SortBy: history.Field(w.text("sort:")), Order: history.Order(w.text("order:")), MinModRevision: w.number("minmod:"),
		}
	case "put":
		r.Put = &history.Put{
			Key: key, Value: history.Fingerprint([]byte(text)), Lease: w.number("lease:"),
			PrevKV: w.has("prev"), IgnoreValue: w.has("ignorevalue"), IgnoreLease: w.has("ignorelease"),
		}
	case "delete":
		r.Delete = &history.Delete{Key: key, End: end, PrevKV: w.has("prev")}
	case "grant":
		r.Grant = &history.Grant{TTL: number(key)}
	case "revoke":
		r.Revoke = &history.LeaseRef{Lease: number(key)}
	case "keepalive":
		r.KeepAlive = &history.LeaseRef{Lease: number(key)}
	case "ttl":
		r.TimeToLive = &history.LeaseRef{Lease: number(key), Keys: w.has("keys")}
	case "compact":
		r.Compact = &history.AtRevision{Revision: number(key)}
	case "hash":
		r.Hash = &history.AtRevision{Revision: number(key)}
	}
	guard := history.Compare{Key: key, Relation: history.Equal}
	switch {
	case w.text("ifmod:") != "":
		guard.Field, guard.Number = history.FieldModRevision, w.number("ifmod:")
	case w.text("ifversion:") != "":
		guard.Field, guard.Number = history.FieldVersion, w.number("ifversion:")
	case w.text("ifvalue:") != "":
		guard.Field, guard.Value = history.FieldValue, history.Fingerprint([]byte(w.text("ifvalue:")))
	default:
		return r
	}
	return history.Request{Txn: &history.Txn{If: []history.Compare{guard}, Then: []history.Request{r}}}
}

func parseKV(word string) history.KeyValue {
	key, rest, _ := strings.Cut(word, "=")
	parts := append(strings.Split(rest, "/"), "0", "0", "0")
	return history.KeyValue{
		Key: key, Value: history.Fingerprint([]byte(parts[0])),
		ModRevision: number(parts[1]), CreateRevision: number(parts[2]), Version: number(parts[3]), Lease: number(parts[4]),
	}
}

func parseAnswer(request history.Request, w words) *history.Answer {
	if w.has("unknown") {
		return &history.Answer{Outcome: history.Unknown, Error: "etcdserver: request timed out"}
	}
	if w.has("refused") {
		messages := map[string]string{
			"compacted": errCompacted, "future": errFuture, "nolease": errNoLease, "busy": "too many requests",
			"nokey": errNoKey, "emptykey": errEmptyKey, "value": errValueProvided, "lease": errLeaseProvided, "duplicate": errDuplicateKey,
		}
		return &history.Answer{Outcome: history.Failed, Error: messages[w[1]]}
	}
	if w.has(";") {
		r := history.Response{Revision: w.number("@"), Succeeded: true}
		for i, part := range strings.Split(strings.Join(w, " "), ";") {
			r.Responses = append(r.Responses, parseAnswer(request.Txn.Then[i], strings.Fields(part)).Response)
		}
		return &history.Answer{Outcome: history.Succeeded, Response: r}
	}
	r := history.Response{
		Revision: w.number("@"), More: w.has("more"), Lease: w.number("lease:"), TTL: w.number("ttl:"),
		Hash: uint32(w.number("hash:")), CompactRevision: w.number("compacted:"),
	}
	for _, word := range w {
		if strings.Contains(word, "=") {
			r.KVs = append(r.KVs, parseKV(word))
		}
	}
	if r.Count = w.number("count:"); w.text("count:") == "" && request.Put == nil {
		r.Count = int64(len(r.KVs))
	}
	switch {
	case request.Txn != nil && w.has("else"):
		r = history.Response{Revision: r.Revision}
	case request.Txn != nil:
		r = history.Response{Revision: r.Revision, Succeeded: true, Responses: []history.Response{r}}
	}
	return &history.Answer{Outcome: history.Succeeded, Response: r}
}

func parseOther(t time.Duration, member string, w words) []history.Record {
	stream := uint64(cmp.Or(w.number("stream:"), 1))
	message := &history.WatchAnswer{Time: t, Stream: stream, Watch: w.number("id:"), Revision: w.number("@"), Fragment: w.has("fragment")}
	switch w[0] {
	case "done":
		return []history.Record{&history.Phase{Time: t, Name: history.PhaseDone}}
	case "confirm":
		fault := &history.Fault{Time: t, Name: w[1], Stage: history.FaultConfirmed}
		for _, word := range w[2:] {
			if from, to, isLink := strings.Cut(word, ">"); isLink {
				fault.Cuts = append(fault.Cuts, history.Link{From: from, To: to})
			} else {
				fault.Silenced = append(fault.Silenced, word)
			}
		}
		return []history.Record{fault}
	case "changing":
		return []history.Record{&history.Membership{Time: t, Changing: true}}
	case "members":
		roster := &history.Membership{Time: t}
		for _, word := range w[1:] {
			name, isLearner := strings.CutSuffix(word, "?")
			roster.Members = append(roster.Members, history.Member{Name: name, Learner: isLearner})
		}
		return []history.Record{roster}
	case "damage":
		return []history.Record{&history.Damage{Time: t, Member: member, Detail: "its data was wiped",
			LogKept: w.has("logkept")}}
	case "restore":
		return []history.Record{&history.Restore{
			Time: t, Ended: time.Duration(w.number("ended:")) * time.Second, Snapshot: number(w[1]), Epoch: int(w.number("epoch:")), Bump: w.number("bump:"),
			Source: w.text("source:"), Taken: time.Duration(w.number("taken:")) * time.Second,
		}}
	case "term":
		return []history.Record{&history.Sample{Time: t, Member: member,
			Status: &history.Status{Term: uint64(number(w[1])), Leader: w.text("leader:"), Revision: w.number("at:")}}}
	case "snapshots":
		return []history.Record{&history.Sample{Time: t, Member: member,
			Metrics: &history.Metrics{SnapshotsSent: new(float64(number(w[1])))}}}
	case "stopped", "started", "died", "crashed":
		event := &history.MemberEvent{Time: t, Member: member, Change: history.MemberChange(w[0])}
		if status := w.text("exit:"); status != "" {
			event.Detail = "exit status " + status + ": its last words"
		}
		return []history.Record{event}
	case "begin":
		return []history.Record{&history.Fault{Time: t, Name: w[1], Type: w[1], Stage: history.FaultStarting}}
	case "abort":
		return []history.Record{&history.Abort{Time: t}}
	case "closing":
		return []history.Record{&history.Phase{Time: t, Name: history.PhaseClosing}}
	case "notice":
		return []history.Record{&history.Notice{Time: t, ID: w[1]}}
	case "undo":
		return []history.Record{&history.Fault{Time: t, Name: w[1], Stage: history.FaultUndoing}}
	case "watch":
		key, end := parseKeys(w[1])
		create := &history.Watch{Key: key, End: end, Revision: w.number("from:"), PrevKV: w.has("prev"), NoPut: w.has("noput")}
		create.Fragment = w.has("fragments")
		message.Created = true
		return []history.Record{&history.WatchCall{Time: t, Stream: stream, Member: member, Create: create}, message}
	case "cancel":
		return []history.Record{&history.WatchCall{Time: t, Stream: stream, Cancel: true, Watch: w.number("id:")}}
	case "askprogress":
		return []history.Record{&history.WatchCall{Time: t, Stream: stream, Progress: true}}
	case "end":
		return []history.Record{&history.WatchEnd{Time: t, Stream: stream, Awaited: w.number("awaited:")}}
	case "compacted":
		message.Canceled, message.CompactRevision = true, number(w[1])
	case "events":
		for _, word := range w {
			if !strings.Contains(word, "=") {
				continue
			}
			now, before, hasPrev := strings.Cut(word, "<")
			event := history.Event{KV: parseKV(now)}
			if event.Delete = event.KV.Version == 0; hasPrev {
				event.Prev = new(parseKV(before))
			}
			message.Events, message.Revision = append(message.Events, event), max(message.Revision, event.KV.ModRevision)
		}
	case "progress":
	default:
		panic("a script has the unknown word " + w[0])
	}
	return []history.Record{message}
}
