package external

import (
	"context"
	"errors"
	"fmt"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/control"
)

// ProbeFirst gives a probe of the first member that can be reached. It changes nothing,
// and may be used until ctx ends.
func ProbeFirst(ctx context.Context, access Access) (*cluster.Probe, error) {
	var problems []error
	for _, m := range access.Members {
		if _, err := checkEndpoint(ctx, m, access.TLS); err != nil {
			problems = append(problems, err)
			continue
		}
		probe, err := cluster.NewProbe(ctx, []control.Member{m}, access.Credentials)
		if login, is := errors.AsType[*cluster.LoginError](err); is {
			err = (&session{user: access.User}).explain(m, "log in", login.Err)
		}
		if err != nil {
			return nil, err
		}
		if err := findMetricsURL(ctx, probe, m, access); err != nil {
			probe.Close()
			return nil, err
		}
		return probe, nil
	}
	return nil, joinDistinct(problems)
}

// findMetricsURL has the probe use the member's own, if it is among those given.
func findMetricsURL(ctx context.Context, probe *cluster.Probe, m control.Member, access Access) error {
	if len(access.MetricsURLs) == 0 {
		return nil
	}
	list, err := listMembers(ctx, probe, m.Name)
	if err != nil {
		return fmt.Errorf("%s does not say which member it is: %s", label(m), reason(err))
	}
	urls := readMetricsURLs(ctx, access)
	if err := checkOwners(urls, list.GetMembers()); err != nil {
		return err
	}
	if own := metricsURLOf(urls, list.GetHeader().GetMemberId()); own != nil {
		return own.use(ctx, probe, m)
	}
	// One that cannot be read may be its own.
	return joinDistinct(cluster.Parallel(urls, func(u *metricsURL) error { return u.err }))
}
