// Package workload has the types of traffic that a scenario may ask for, most of them
// shaped like Kubernetes' own. It only plans: package internal/load does the sending.
//
// A [Spec] is one entry of a scenario's workloads, and [Types] lists what it may be. Each
// type is one file, with a struct of [Settings] that answers for itself:
//
//   - The struct's tags give the scenario format, its schema and its reference.
//   - validate reports what tags cannot express.
//   - shapes gives the counts, sizes and rates that the settings come to. All that a Spec
//     says of itself, from its memory to whether it may go to a shared cluster, follows from those.
//   - plan makes the operations from the seed, in the terms of package internal/load/plan.
//   - shard divides the settings among several runs.
//
// To add a type, copy heartbeats.go and add a line to [Types]. Tests then ask for a built-in
// scenario of its name, and for an entry in everyOption (gate_test.go), which tries it at the gate.
package workload
