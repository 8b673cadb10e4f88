package local

import "github.com/etcdbench/etcdbench/faults"

// CheckDisks says whether this machine can do the disk faults that are planned.
func CheckDisks(Config) error { return nil }

// prepareStorage readies a member for the disk faults that are planned.
func (m *member) prepareStorage([]faults.Spec) error { return nil }

// settleStorage is called once the member has served for the first time.
func (m *member) settleStorage() error { return nil }
