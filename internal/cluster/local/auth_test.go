package local

import (
	"context"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

func TestAuthHoldsThroughARestart(t *testing.T) {
	cfg, _ := configure(t, 1, scenarios.Flag{Name: "heartbeat-interval", Value: "20"}, scenarios.Flag{Name: "election-timeout", Value: "200"})
	cfg.Settings.Auth = true
	c, ctx := start(t, cfg), limited(t)
	_, err := c.Kill(ctx, "m0")
	testutil.Must(t, err)
	testutil.Must(t, c.Restart(ctx, "m0"))
	testutil.Must(t, c.AwaitHealthy(ctx))

	_, err = connect(t, c, 0).Put(ctx, "k", "v")
	testutil.WantError(t, err, "user name is empty")
	conn, err := c.probe.Conn("m0")
	testutil.Must(t, err)
	c.probe.UseToken(c.Terms().Token)
	_, err = pb.NewKVClient(conn).Put(ctx, &pb.PutRequest{Key: []byte("k")})
	testutil.Must(t, err)
	defragment := func(ctx context.Context) error { return c.Defragment(ctx, "m0") }
	testutil.WantError(t, defragment(ctx), "permission denied")
	c.probe.UseToken(c.Terms().RootToken)
	testutil.Must(t, defragment(ctx))
}

func TestFlagsThatWouldDefeatAFaultAreRefused(t *testing.T) {
	for want, flag := range map[string]scenarios.Flag{
		"hides what it looks for":  {Name: "log-level", Value: "warn"},
		"must outrun the raft log": {Name: "snapshot-count", Value: "1000000"},
	} {
		cfg := Config{Settings: scenarios.Cluster{Flags: []scenarios.Flag{flag}}}
		testutil.Must(t, CheckOperations(cfg))
		cfg.Faults = []faults.Spec{{Type: "leave-behind"}}
		testutil.WantError(t, CheckOperations(cfg), want)
	}
}
