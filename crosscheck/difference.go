package crosscheck

// comparison is a mutated history with both judgements.
type comparison struct {
	*mutant
	mutation     string
	original     *trial
	ours, theirs judgement
}

type difference struct {
	name string
	fits func(*comparison) bool
}

var differences []difference
