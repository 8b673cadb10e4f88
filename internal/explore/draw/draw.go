// Package draw makes whole scenarios from a seed.
package draw

import "fmt"

// Plan is one trial.
type Plan struct {
	// Source is a scenario file, with its name and its seed.
	Source []byte
	// Ingredients names those that it has, in the order of Ingredients.
	Ingredients []string
}

// Ingredients names all that a trial can have.
func Ingredients() []string { return []string{"one-member", "three-members"} }

// Trial draws the numbered trial of a seed, for a release of etcd such as 3.5.17. The
// same arguments give the same plan.
func Trial(seed uint64, number int, _ string) Plan {
	members := number % 2
	return Plan{
		Source:      fmt.Appendf(nil, "name: trial-%d\nseed: %d\nduration: 1s\ncluster: {members: %d}\nworkloads: [{type: contention}]\n", number, seed+uint64(number), 1+2*members),
		Ingredients: Ingredients()[members:][:1],
	}
}
