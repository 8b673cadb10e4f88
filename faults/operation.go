package faults

import "time"

// operationLimit bounds one round of an operation, which may copy many gigabytes.
const operationLimit = 30 * time.Minute

// operation is embedded in the settings of what an operator does to a cluster. A round
// lasts until inject returns, and that time becomes the metric "took". Faults that are
// planned for later wait for it, unless they start within its For. If the load ends
// first, inject's context ends, and the round fails.
type operation struct{}

func (operation) instant() bool        { return true }
func (operation) timed()               {}
func (operation) limit() time.Duration { return operationLimit }
