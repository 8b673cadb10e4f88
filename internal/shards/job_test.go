package shards

import (
	"io"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestAJobHasOnlyNamesThatKubernetesTakes(t *testing.T) {
	valid := Job{Name: JobName("My Storm/" + strings.Repeat("x", 60)), Namespace: strings.Repeat("n", 63), Secret: "a.b", Image: "i"}
	testutil.Must(t, valid.Write(io.Discard))
	for _, name := range []string{"Big", "a.b", "-a", "a_b", valid.Namespace + "n"} {
		job := valid
		job.Namespace = name
		testutil.WantError(t, job.Write(io.Discard), "cannot name a namespace")
		job.Name = name
		testutil.WantError(t, job.Write(io.Discard), "cannot name a Job")
	}
	valid.Name += "x"
	testutil.WantError(t, valid.Write(io.Discard), "up to 52")
}
