package external

import (
	"context"
	"errors"

	"github.com/etcdbench/etcdbench/internal/cluster"
)

// ReachOne gives a probe of the first member that can be reached. It changes nothing,
// and may be used until ctx ends.
func ReachOne(ctx context.Context, access Access) (*cluster.Probe, error) {
	var problems []error
	for _, m := range access.Members {
		if err := greet(ctx, m, access.TLS); err != nil {
			problems = append(problems, err)
			continue
		}
		probe, err := cluster.NewProbe(ctx, []cluster.Member{m}, access.Credentials)
		if login, is := errors.AsType[*cluster.LoginError](err); is {
			err = (&session{user: access.User}).explain(m, "log in", login.Err)
		}
		return probe, err
	}
	return nil, join(problems)
}
