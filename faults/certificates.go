package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

var rotateCertsType = Type{
	Name:     "rotate-certs",
	Doc:      "Gives the members, by default all, a new certificate and key from the same CA, without a restart.",
	Defaults: func() Settings { return &rotateCerts{} },
}

var expireCertsType = Type{
	Name:     "expire-certs",
	Doc:      "Gives the members, by default all, a certificate that has just expired, and renews it afterwards. Open connections live on, and new ones fail.",
	Defaults: func() Settings { return &expireCerts{} },
}

// certificates is what the faults on certificates share.
type certificates struct{}

func (certificates) needs() Need             { return NeedCertificates }
func (certificates) defaultMember() Selector { return Selector{wordAll} }

func (certificates) validate(_ Spec, env Env, report func(field, problem string)) {
	if !env.TLS {
		report("type", "changes certificates, and the cluster has none; set cluster.tls to true")
	}
}

// issue replaces the members' certificates, and returns a look for the evidence of that.
func issue(t *target, members []string, expired bool) (look func() (string, error), err error) {
	control, ok := t.cluster.(Certificates)
	if !ok {
		return nil, errors.New("this cluster's certificates cannot be replaced")
	}
	serials, evidence := make([]string, len(members)), make([]string, len(members))
	err = together(members, func(i int, member string) (err error) {
		serials[i], err = control.Issue(member, expired)
		return err
	})
	return func() (string, error) {
		ctx, cancel := context.WithTimeout(context.Background(), 3*lookupLimit)
		defer cancel()
		err := together(members, func(i int, member string) error {
			if evidence[i] != "" {
				return nil
			}
			switch serial, refused, err := control.Handshake(ctx, member); {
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

type rotateCerts struct {
	operation
	certificates
}

func (*rotateCerts) inject(ctx context.Context, t *target, at site) (effect, error) {
	look, err := issue(t, at.members, false)
	if err != nil {
		return effect{}, err
	}
	// A member that is down shows its certificate once it is back.
	const limit = time.Minute
	looking, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	evidence, err := awaiting(look)(looking)
	return effect{evidence: evidence}, err
}

type expireCerts struct{ certificates }

func (*expireCerts) inject(_ context.Context, t *target, at site) (effect, error) {
	for _, member := range at.members {
		t.processes[member].expiries.Add(1)
	}
	look, err := issue(t, at.members, true)
	return effect{bite: awaiting(look), undo: func(context.Context) error {
		var due []string
		for _, member := range at.members {
			if t.processes[member].expiries.Add(-1) == 0 {
				due = append(due, member)
			}
		}
		_, err := issue(t, due, false)
		return err
	}}, err
}
