package inject

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/control"
)

// topologyOf has m0 and m1 in the zone east, if there are three members or more.
func topologyOf(members int) (t Topology) {
	for i := range members {
		t.Members = append(t.Members, "m"+strconv.Itoa(i))
	}
	if members >= 3 {
		t.Zones = []control.Zone{{Name: "east", Members: t.Members[:2]}}
	}
	return t
}

func TestResolve(t *testing.T) {
	// m4 leads, and is the first choice wherever it may be.
	preferred := []string{"m4", "m3", "m2", "m1", "m0"}
	for words, want := range map[string]string{
		"":                  "m4",
		"leader":            "m4",
		"follower":          "m3",
		"follower follower": "m2 m3",
		"random":            "m4",
		"random leader":     "m3 m4",
		"follower m3":       "m2 m3",
		"minority":          "m3 m4",
		"majority":          "m2 m3 m4",
		"all":               "m0 m1 m2 m3 m4",
		"east m1 leader":    "m0 m1 m4",
		"all random":        "",
	} {
		got, ok := Selector(strings.Fields(words)).Resolve(Candidates{topologyOf(5), "m4", preferred})
		if strings.Join(got, " ") != want || ok != (want != "") {
			t.Errorf("[%s] gives %v, %v; want [%s]", words, got, ok, want)
		}
	}
}

func TestMinorityKeepsTheQuorumAndMajorityHoldsIt(t *testing.T) {
	for members, want := range map[int][2]int{1: {0, 1}, 2: {0, 2}, 3: {1, 2}, 4: {1, 3}, 5: {2, 3}, 6: {2, 4}, 7: {3, 4}} {
		from := topologyOf(members).LedBy("")
		minority, _ := Selector{"minority"}.Resolve(from)
		majority, _ := Selector{"majority"}.Resolve(from)
		if got := [2]int{len(minority), len(majority)}; got != want {
			t.Errorf("of %d members they take %v, want %v", members, got, want)
		}
	}
}

func TestPreference(t *testing.T) {
	members := topologyOf(3).Members
	r := Round{Fault: &Fault{Name: "kill"}}
	firsts := map[string]bool{}
	for seed := range uint64(50) {
		order := preference(members, nil, r.random(seed))
		if again := preference(members, nil, r.random(seed)); !slices.Equal(order, again) {
			t.Fatalf("seed %d gives %v and then %v", seed, order, again)
		}
		firsts[order[0]] = true
		if order := preference(members, map[string]int{"m1": 1}, r.random(seed)); order[2] != "m1" {
			t.Fatalf("a fault is active on m1, and the order is %v", order)
		}
	}
	if len(firsts) != len(members) {
		t.Errorf("only %v ever come first", firsts)
	}
}

func TestZoneNamesItsMember(t *testing.T) {
	topology := Topology{Members: []string{"m0", "m1"}, Zones: []control.Zone{{Name: "a", Members: []string{"m0"}}}}
	for word, want := range map[string]bool{"a": true, "m0": true, "m1": false, "leader": false, "random": false} {
		if got := (Selector{word}).Names(topology, "m0"); got != want {
			t.Errorf("%s names m0: %t", word, got)
		}
	}
}
