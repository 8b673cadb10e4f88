package cluster

import (
	"context"
	"errors"
	"fmt"
)

// Leader names the member that claims to lead and that a majority follows. A
// claim alone is not enough, since a deposed leader may not know it yet, and nor
// are the followers, who go on naming a dead leader until they time out. It
// answers as soon as it can, so a silent minority does not delay it.
func Leader(ctx context.Context, source Source) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type vote struct{ member, leader string }
	members := source.Members()
	votes := make(chan vote, len(members))
	for _, m := range members {
		go func() {
			v := vote{member: m.Name}
			if status, err := source.Status(ctx, m.Name); err == nil {
				v.leader = status.Leader
			}
			votes <- v
		}()
	}
	follow, claims := map[string]int{}, map[string]bool{}
	for range members {
		v := <-votes
		follow[v.leader]++
		claims[v.member] = v.member == v.leader
		if claims[v.leader] && follow[v.leader] > len(members)/2 {
			return v.leader, nil
		}
	}
	if ctx.Err() != nil {
		return "", fmt.Errorf("too few members answered: %w", ctx.Err())
	}
	return "", errors.New("no running member has a majority behind it")
}
