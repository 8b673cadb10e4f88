package faults

import (
	"slices"
	"strings"
	"testing"
)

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
		got, ok := Selector(strings.Fields(words)).resolve(envOf(5), "m4", preferred)
		if strings.Join(got, " ") != want || ok != (want != "") {
			t.Errorf("[%s] gives %v, %v; want [%s]", words, got, ok, want)
		}
	}
}

func TestMinorityKeepsTheQuorumAndMajorityHoldsIt(t *testing.T) {
	for members, want := range map[int][2]int{1: {0, 1}, 2: {0, 2}, 3: {1, 2}, 4: {1, 3}, 5: {2, 3}, 6: {2, 4}, 7: {3, 4}} {
		env := envOf(members)
		minority, _ := Selector{"minority"}.resolve(env, "", env.Members)
		majority, _ := Selector{"majority"}.resolve(env, "", env.Members)
		if got := [2]int{len(minority), len(majority)}; got != want {
			t.Errorf("of %d members they take %v, want %v", members, got, want)
		}
	}
}

func TestPreference(t *testing.T) {
	members := envOf(3).Members
	r := round{spec: &Spec{Type: "kill"}}
	firsts := map[string]bool{}
	for seed := range uint64(50) {
		order := preference(members, nil, r.random(seed))
		if again := preference(members, nil, r.random(seed)); !slices.Equal(order, again) {
			t.Fatalf("seed %d gives %v and then %v", seed, order, again)
		}
		firsts[order[0]] = true
		if order := preference(members, map[string]int{"m1": 1}, r.random(seed)); order[2] != "m1" {
			t.Fatalf("m1 is hurt, and the order is %v", order)
		}
	}
	if len(firsts) != len(members) {
		t.Errorf("only %v ever come first", firsts)
	}
}
