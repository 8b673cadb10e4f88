package cluster

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLeader(t *testing.T) {
	for said, want := range map[string]string{
		"m0":               "m0",
		"m1 m1 m1":         "m1",
		"silent m1 m1":     "m1",
		"m0 m2 m2":         "m2", // m0 is deposed, and does not know.
		"down m0 m0":       "",
		"silent m0 m0":     "",
		"m0 down down":     "",
		"m0 m0 down down":  "",
		"- - -":            "",
		"- m0 m0":          "",
		"m0 m1 m1 m0 down": "",
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			got, err := Leader(ctx, answers(strings.Fields(said)))
			if got != want || (err == nil) != (want != "") {
				t.Errorf("%q gives %q, %v; want %q", said, got, err, want)
			}
			if want != "" && ctx.Err() != nil {
				t.Errorf("%q waited for a silent member", said)
			}
		})
	}
}
