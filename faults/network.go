package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/sleep"
	"github.com/etcdbench/etcdbench/units"
)

// networkTypes lists the faults of links.
var networkTypes = []Type{partitionType, slowNetworkType, zoneLossType}

// Links is offered by a Cluster whose traffic can be hindered: that between members
// for NeedPeerLinks, and that between API servers and members for NeedClientLinks.
type Links interface {
	// Hinder returns once the hindrance is in force on all the links, and it lasts
	// through restarts. Of several on one link, delays add up, the lowest bandwidth
	// counts, and any cut cuts it. After an error no link is hindered.
	Hinder(links []Link, how Hindrance) (Hindered, error)
}

// Node is a member, or the API server beside it.
type Node struct {
	Member    string
	APIServer bool
}

// Link is one direction of all traffic between two nodes, whichever of them dialled.
type Link struct{ From, To Node }

// Hindrance is what is done to a link.
type Hindrance struct {
	// Cut lets no byte through. They wait, unless Reset also ends the connections.
	Cut, Reset bool
	// Each byte waits for Delay, give or take up to Jitter.
	Delay, Jitter time.Duration
	// Bandwidth is that of each link. Zero is no limit.
	Bandwidth units.Bandwidth
}

// Hindered is a set of links under one hindrance.
type Hindered interface {
	// Traffic covers the time from Hinder until now, or until Lift.
	Traffic() Traffic
	// Lift ends the hindrance. It is called once.
	Lift()
}

// Traffic is what met a hindrance.
type Traffic struct {
	// Open counts the connections that were there when it began, and Stopped those
	// that were reset, or kept from opening.
	Open, Stopped int64
	// Held counts the bytes that had to wait, and Crossed those that were delivered.
	Held, Crossed int64
	// Throttled counts the bytes that a bandwidth limit held up for a noticeable time.
	Throttled int64
	// Wait is the mean time for which the delivered bytes were held.
	Wait time.Duration
}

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
		seen, err := hindered.Traffic().describe(how)
		return label + ": " + seen, err
	}
	e := effect{totals: evidence, lingers: true}
	e.bite = func(ctx context.Context) (string, error) {
		for ctx.Err() == nil && !hindered.Traffic().bit(how) {
			sleep.For(ctx, 5*time.Millisecond)
		}
		// A round may be too short to meet the traffic of a live but quiet link.
		if traffic := hindered.Traffic(); !traffic.met() && (traffic.Open == 0 || time.Since(began) > longestSilence) {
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

func (t Traffic) met() bool { return t.Held > 0 || t.Stopped > 0 }

// bit asks more of a lone bandwidth limit than that traffic met it.
func (t Traffic) bit(how Hindrance) bool {
	if how.onlyThrottles() {
		return t.Throttled > 0
	}
	return t.met()
}

func (h Hindrance) onlyThrottles() bool { return h.Bandwidth > 0 && h.Delay == 0 && !h.Cut }

// describe fails if the traffic shows that the hindrance did not hold.
func (t Traffic) describe(how Hindrance) (string, error) {
	switch {
	case how.Cut && t.Crossed > 0:
		return "", fmt.Errorf("%d bytes crossed the cut", t.Crossed)
	case how.onlyThrottles() && t.Crossed > 0 && t.Throttled == 0:
		return "", fmt.Errorf("the traffic never reached the limit, and %s crossed unhindered", countOf(t.Crossed, "byte"))
	case !t.met():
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
