package faults

// CopiesAtOnce says whether the fault has all members write a second copy of their
// database at the same time.
func (s Spec) CopiesAtOnce() bool {
	d, defragments := s.Settings.(*defrag)
	return defragments && d.Order != rollingDefrag && len(s.Member) == 1 && s.Member[0] == "all"
}
