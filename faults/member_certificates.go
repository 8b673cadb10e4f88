package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// certificates is what the faults on certificates share.
type certificates struct{}

func (certificates) validate(_ Spec, env Env, report reporter) {
	if !env.TLS {
		report("type", "changes certificates, and the cluster has none; set cluster.tls to true")
	}
}

// issue replaces the members' certificates, and returns a look for the evidence of that.
func issue(t *target, members []string, expired bool) (look func() (string, error), err error) {
	serials, evidence := make([]string, len(members)), make([]string, len(members))
	err = inject.ForEach(members, func(i int, member string) (err error) {
		serials[i], err = t.certificates.Issue(member, expired)
		return err
	})
	return func() (string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), 3*inject.LookupTimeout)
		defer cancel()
		err := inject.ForEach(members, func(i int, member string) error {
			if evidence[i] != "" {
				return nil
			}
			switch serial, refused, err := t.certificates.Handshake(ctx, member); {
			case err != nil:
				return err
			case serial != serials[i] || refused != expired:
				return fmt.Errorf("a new handshake shows the serial %s, and the new certificate has %s", serial, serials[i])
			case expired:
				evidence[i] = fmt.Sprintf("%s: a new handshake fails, since serial %s has expired", member, serial)
			default:
				evidence[i] = fmt.Sprintf("%s: a new handshake shows serial %s", member, serial)
			}
			return nil
		})
		return strings.Join(evidence, "; "), err
	}, err
}

var rotateCertsType = Type{
	Name:     "rotate-certs",
	Doc:      "Gives the members, by default all, a new certificate and key from the same CA, without a restart.",
	Defaults: func() Settings { return &rotateCerts{} },
}

type rotateCerts struct{ certificates }

func (*rotateCerts) profile() profile { return operation(inject.All, control.CanReplaceCertificates) }

func (*rotateCerts) inject(ctx context.Context, t *target, at inject.Round) (inject.Effect, error) {
	look, err := issue(t, at.Members, false)
	if err != nil {
		return inject.Effect{}, err
	}
	// A member that is down shows its certificate once it is back.
	const limit = time.Minute
	looking, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	evidence, err := inject.Poll(look)(looking)
	return inject.Effect{Evidence: evidence}, err
}

var expireCertsType = Type{
	Name:     "expire-certs",
	Doc:      "Gives the members, by default all, a certificate that has just expired, and renews it afterwards. Open connections live on, and new ones fail.",
	Defaults: func() Settings { return &expireCerts{} },
}

type expireCerts struct{ certificates }

func (*expireCerts) profile() profile {
	return profile{needs: control.CanReplaceCertificates, member: inject.Selector{inject.All}}
}

func (*expireCerts) inject(_ context.Context, t *target, at inject.Round) (inject.Effect, error) {
	for _, member := range at.Members {
		t.expiries[member].Add(1)
	}
	look, err := issue(t, at.Members, true)
	return inject.Effect{Confirm: inject.Poll(look), Undo: func(context.Context) error {
		due := slices.DeleteFunc(slices.Clone(at.Members), func(member string) bool { return t.expiries[member].Add(-1) > 0 })
		_, err := issue(t, due, false)
		return err
	}}, err
}
