package workload

import (
	"context"
	"errors"
	"fmt"
)

// preloadLists is a list storm over keys that were there before the run.
type preloadLists struct {
	plainObjects
	prefix      string
	limit, made int64
	// turns bounds the lists in flight, if their replies may be as large as the database.
	turns chan struct{}
}

// A prefixLister is a store that can read keys outside its own resource.
type prefixLister interface {
	listBelow(ctx context.Context, prefix string, limit int64) (keys int64, err error)
}

func newPreloadLists(s *listStormSettings) *preloadLists {
	const largeListsAtOnce = 2
	l := &preloadLists{prefix: s.Preloaded, limit: int64(s.Limit)}
	if s.Clients == 0 && (s.Limit == 0 || s.Limit > listLimit) {
		l.turns = make(chan struct{}, largeListsAtOnce)
	}
	return l
}

func (l *preloadLists) next() operation {
	l.made++
	return operation{kind: "list", object: &object{number: l.made - 1}, read: true, do: l.list}
}

func (l *preloadLists) list(ctx context.Context, s store, _ operation) error {
	lister, able := s.(prefixLister)
	if !able {
		return errors.New("preloaded keys can be listed only from etcd itself")
	}
	if l.turns != nil {
		select {
		case l.turns <- struct{}{}:
			defer func() { <-l.turns }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	keys, err := lister.listBelow(ctx, l.prefix, l.limit)
	if err == nil && keys == 0 {
		// A list of nothing would pass for a fast one.
		return fmt.Errorf("no preloaded key starts with %q", l.prefix)
	}
	return err
}

func (s *etcdStore) listBelow(ctx context.Context, prefix string, limit int64) (int64, error) {
	l := listing{span: below(prefix)}
	for !l.done {
		if err := l.page(ctx, s.client, s.cause, limit); err != nil {
			return 0, err
		}
	}
	return l.listed, nil
}
