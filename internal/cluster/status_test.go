package cluster

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

func TestPingsDuringAStatusTellAPauseFromAWait(t *testing.T) {
	for _, c := range []struct{ status, ping, want time.Duration }{
		{status: time.Millisecond, ping: time.Millisecond, want: 0},
		{status: time.Second, ping: time.Millisecond, want: time.Millisecond},
		{status: time.Second, ping: time.Hour, want: 900 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			stop := keepPinging(t.Context(), func(ctx context.Context) time.Duration {
				start := time.Now()
				sleep.For(ctx, c.ping)
				return time.Since(start)
			})
			time.Sleep(c.status)
			if got := stop(); got != c.want {
				t.Errorf("%+v: the slowest ping took %s", c, got)
			}
		})
	}
}

func TestFindLeader(t *testing.T) {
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
			source := answers(strings.Fields(said))
			got, err := FindLeader(ctx, source.Members(), source.Status)
			if got != want || (err == nil) != (want != "") {
				t.Errorf("%q gives %q, %v; want %q", said, got, err, want)
			}
			if want != "" && ctx.Err() != nil {
				t.Errorf("%q waited for a silent member", said)
			}
		})
	}
}
