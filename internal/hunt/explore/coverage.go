package explore

import (
	"cmp"
	"slices"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/results"
)

// Coverage is what the trials did. But for Ingredient.Drawn, it leaves out the
// inconclusive ones.
type Coverage struct {
	Ingredients []Ingredient `json:"ingredients"`
	// Pairs counts the pairs of ingredients that have met in a trial. AllPairs includes
	// those that exclude each other.
	Pairs    int `json:"pairs"`
	AllPairs int `json:"allPairs"`
	// Operations counts the calls that were checked.
	Operations int64 `json:"operations"`
	// Requests counts the measured requests of each type of workload, Faults the confirmed
	// rounds of each type, and Properties the cases on which each got a verdict.
	Requests   Counts `json:"requests"`
	Faults     Counts `json:"faults"`
	Properties Counts `json:"properties"`

	met map[[2]string]bool
}

// Ingredient counts the trials that had one, and those of them that were conclusive
// and, if it is an event, saw it come.
type Ingredient struct {
	Name   string `json:"name"`
	Drawn  int    `json:"drawn"`
	Judged int    `json:"judged"`
}

// Counts is sorted by name.
type Counts []Count

// Count is how often a named thing took place.
type Count struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
}

func (c *Counts) add(name string, n int64) {
	i, found := slices.BinarySearchFunc(*c, name, func(c Count, name string) int { return cmp.Compare(c.Name, name) })
	if !found {
		*c = slices.Insert(*c, i, Count{Name: name})
	}
	(*c)[i].Count += n
}

func newCoverage(ingredients []string) Coverage {
	n := len(ingredients)
	c := Coverage{AllPairs: n * (n - 1) / 2, Requests: Counts{}, Faults: Counts{}, Properties: Counts{}, met: map[[2]string]bool{}}
	for _, name := range ingredients {
		c.Ingredients = append(c.Ingredients, Ingredient{Name: name})
	}
	return c
}

// judged lists the ingredients on which a trial gave a verdict. A fault that gave up
// waiting for its event was timed by the clock.
func (t trial) judged() []string {
	if t.inconclusive != nil {
		return nil
	}
	// Two faults may have one ingredient, and it is enough that one saw its event.
	followed := map[string]bool{}
	for _, trigger := range t.triggers {
		followed[trigger.Ingredient] = followed[trigger.Ingredient] || followedItsEvent(t.result, trigger.Fault)
	}
	return slices.DeleteFunc(slices.Clone(t.ingredients), func(name string) bool {
		came, awaited := followed[name]
		return awaited && !came
	})
}

func followedItsEvent(r *results.Result, fault string) bool {
	return slices.ContainsFunc(r.Faults, func(f results.Fault) bool {
		return f.Name == fault && slices.ContainsFunc(f.Rounds, func(round results.Round) bool { return round.After != nil && round.After.Time != nil })
	})
}

func (c *Coverage) add(t trial) {
	judged := t.judged()
	for i := range c.Ingredients {
		if ingredient := &c.Ingredients[i]; slices.Contains(t.ingredients, ingredient.Name) {
			ingredient.Drawn++
			if slices.Contains(judged, ingredient.Name) {
				ingredient.Judged++
			}
		}
	}
	if t.inconclusive != nil {
		return
	}
	for i, a := range judged {
		for _, b := range judged[:i] {
			c.met[[2]string{min(a, b), max(a, b)}] = true
		}
	}
	c.Pairs = len(c.met)
	c.Operations += int64(t.result.Consistency.Operations)
	for _, w := range t.result.Workloads {
		c.Requests.add(w.Type, int64(w.Metrics["operations"]))
	}
	for _, f := range t.result.Faults {
		for _, round := range f.Rounds {
			if round.Confirmed {
				c.Faults.add(f.Type, 1)
			}
		}
	}
	for _, p := range t.result.Consistency.Properties {
		var cases int64
		if p.Verdict == checker.OK || p.Verdict == checker.Violated {
			cases = int64(p.Cases)
		}
		c.Properties.add(string(p.Property), cases)
	}
}
