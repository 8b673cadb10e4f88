package inspect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/inspect/storetest"
)

func fill(s *storetest.Store, directory, start string, keys, size, rounds int) {
	for i := range keys * rounds {
		s.Set(fmt.Sprint("/registry/", directory, "/ns/", i%keys), value(start, size))
	}
}

func TestEachCauseIsNamedAlone(t *testing.T) {
	for want, ail := range map[string]func(*storetest.Store){
		"":                func(s *storetest.Store) { fill(s, "events", protobufMagic, 300, 600, 1) },
		"event-spam":      func(s *storetest.Store) { fill(s, "events", protobufMagic, 2000, 600, 1) },
		"report-flood":    func(s *storetest.Store) { fill(s, "example.com/reports", "{", 100, 50_000, 1) },
		"never-compacted": func(s *storetest.Store) { fill(s, "leases", protobufMagic, 10, 500, 500) },
		"much-history": func(s *storetest.Store) {
			s.CompactAll()
			fill(s, "leases", protobufMagic, 10, 500, 500)
		},
		"fragmented": func(s *storetest.Store) {
			fill(s, "configmaps", protobufMagic, 1, 100_000, 60)
			s.CompactAll()
		},
		"secrets-in-clear":   func(s *storetest.Store) { fill(s, "secrets", protobufMagic, 1, 100, 1) },
		"unknown-prefix":     func(s *storetest.Store) { s.Set("/tenant/pods/ns/a", value(protobufMagic, 100)) },
		"near-request-limit": func(s *storetest.Store) { fill(s, "configmaps", protobufMagic, 1, 1400<<10, 1) },
	} {
		s := storetest.New(t, nil)
		fill(s, "pods", protobufMagic, 100, 3000, 1)
		s.Set("/registry/secrets/ns/sealed", value("k8s:enc:kms:v2:vault:", 300))
		ail(s)
		var got []string
		for _, f := range inspected(t, s).Findings {
			if got = append(got, string(f.ID)); f.Evidence == "" || f.Remedy == "" {
				t.Errorf("a part is missing: %+v", f)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("found %q, want %q", got, want)
		}
	}
}

func TestSecretsInTheHistoryAreInTheClearToo(t *testing.T) {
	s := storetest.New(t, nil)
	fill(s, "secrets", protobufMagic, 1, 100, 1)
	fill(s, "secrets", "k8s:enc:aesgcm:v1:a:", 1, 100, 2)
	if found := inspected(t, s).Findings; len(found) != 1 || !strings.Contains(found[0].Evidence, "has 1 version") {
		t.Errorf("found %+v", found)
	}
	s.CompactAll()
	if found := inspected(t, s).Findings; len(found) != 0 {
		t.Errorf("after a compaction it found %+v", found)
	}
}

func TestCausesThatTheStoreAloneCannotShow(t *testing.T) {
	for want, r := range map[string]*Report{
		"quota-exceeded":    {Source: Source{Alarms: []string{"NOSPACE"}, Quota: 100}, Space: Space{Size: 101}},
		"quota-approaching": {Source: Source{Quota: 100}, Space: Space{Size: 81}},
		"corrupt-alarm":     {Source: Source{Alarms: []string{"CORRUPT"}}},
		"huge-lease":        {Leases: Leases{Largest: []Lease{{Keys: 50_000}}}},
	} {
		if r.diagnose(); len(r.Findings) != 1 || string(r.Findings[0].ID) != want {
			t.Errorf("found %+v, want %s", r.Findings, want)
		}
	}
}
