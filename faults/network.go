package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
)

// networkTypes lists the faults of links.
var networkTypes = []Type{partitionType, slowNetworkType, zoneLossType}

// longestSilence is how long a live connection can go unused. Between two followers
// etcd sends only a heartbeat of the stream itself, every 1.7 s.
const longestSilence = 2 * time.Second

// hinder starts a round on the links, which the label describes.
func hinder(t *target, links []Link, how Hindrance, label string) (effect, error) {
	control, ok := t.cluster.(Links)
	if !ok {
		return effect{}, errNoLinks
	}
	hindered, err := control.Hinder(links, how)
	if err != nil {
		return effect{}, err
	}
	return hindering(hindered, links, how, label), nil
}

var errNoLinks = errors.New("this cluster's links cannot be cut or slowed")

// hindering is the effect of a hindrance that has just begun.
func hindering(hindered Hindered, links []Link, how Hindrance, label string) effect {
	began := time.Now()
	evidence := func() (string, error) {
		seen, err := describeTraffic(hindered.Traffic(), how)
		return label + ": " + seen, err
	}
	e := effect{totals: evidence, lingers: true}
	e.bite = func(ctx context.Context) (string, error) {
		for ctx.Err() == nil && !bit(hindered.Traffic(), how) {
			sleep.For(ctx, 5*time.Millisecond)
		}
		// A round may be too short to meet the traffic of a live but quiet link.
		if traffic := hindered.Traffic(); !met(traffic) && (traffic.Open == 0 || time.Since(began) > longestSilence) {
			return "", fmt.Errorf("%s: nothing tried to cross", label)
		}
		return evidence()
	}
	e.undo = func(context.Context) error {
		hindered.Lift()
		return nil
	}
	// Bytes that passed before the cut may still lie in the receiver's buffers. They
	// cannot carry a write that is sent later, and the quorum check looks at no other.
	for _, link := range links {
		if how.Cut && !link.From.APIServer && !link.To.APIServer {
			e.cuts = append(e.cuts, history.Link{From: link.From.Member, To: link.To.Member})
		}
	}
	return e
}

func met(t Traffic) bool { return t.Held > 0 || t.Stopped > 0 }

// bit asks more of a lone bandwidth limit than that traffic met it.
func bit(t Traffic, how Hindrance) bool {
	if onlyThrottles(how) {
		return t.Throttled > 0
	}
	return met(t)
}

func onlyThrottles(h Hindrance) bool { return h.Bandwidth > 0 && h.Delay == 0 && !h.Cut }

// describeTraffic fails if the traffic shows that the hindrance did not hold.
func describeTraffic(t Traffic, how Hindrance) (string, error) {
	switch {
	case how.Cut && t.Crossed > 0:
		return "", fmt.Errorf("%d bytes crossed the cut", t.Crossed)
	case onlyThrottles(how) && t.Crossed > 0 && t.Throttled == 0:
		return "", fmt.Errorf("the traffic never reached the limit, and %s crossed unhindered", countOf(t.Crossed, "byte"))
	case !met(t):
		return "in force on open connections, which were idle", nil
	case how.Reset:
		return fmt.Sprintf("%s reset or refused, and no byte crossed", countOf(t.Stopped, "connection")), nil
	case how.Cut:
		var held []string
		if t.Held > 0 {
			held = append(held, countOf(t.Held, "byte"))
		}
		if t.Stopped > 0 {
			held = append(held, countOf(t.Stopped, "new connection"))
		}
		return strings.Join(held, " and ") + " held, and no byte crossed", nil
	case t.Crossed == 0:
		return countOf(t.Held, "byte") + " held", nil
	}
	return fmt.Sprintf("%s held, and %d let through after %s on average", countOf(t.Held, "byte"), t.Crossed, t.Wait.Round(10*time.Microsecond)), nil
}
