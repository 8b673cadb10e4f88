package faults

import "slices"

// CopiesAtOnce says whether the fault has all members write a second copy of their
// database at the same time.
func (s Spec) CopiesAtOnce() bool {
	d, defragments := s.Settings.(*defrag)
	return defragments && d.Order != rollingDefrag && slices.Contains(s.selector(), "all")
}
