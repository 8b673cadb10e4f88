package kind

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/kind/engine"
	"github.com/etcdbench/etcdbench/internal/control"
)

// This file cuts links between members, in the packet filter of the node that receives.

var _ control.Links = (*Cluster)(nil)

// A cut is one link rule, on all its links.
type cut struct {
	cluster *Cluster
	// name marks its rules.
	name  string
	reset bool
	sides []*side

	mu     sync.Mutex
	tally  control.LinkTally
	lifted bool
}

// A side is the part of a cut that is in one node.
type side struct {
	node    *node
	senders []netip.Addr
	// inForce is set once its rules are. received then has the bytes that each connection
	// from a sender had taken in.
	inForce  bool
	received map[string]int64
	// seen is the latest reading.
	seen counters
}

// ApplyLinkRule implements control.Links, for cuts between members.
func (c *Cluster) ApplyLinkRule(links []control.Link, how control.LinkRule) (control.ActiveLinkRule, error) {
	made := &cut{cluster: c, name: fmt.Sprint("cut", c.cuts.Add(1)), reset: how.Reset}
	for _, link := range links {
		from, noSender := c.node(link.From.Member)
		to, noReceiver := c.node(link.To.Member)
		if err := errors.Join(noSender, noReceiver); err != nil {
			return nil, err
		}
		if !how.Cut || link.From.APIServer || link.To.APIServer {
			return nil, errors.New("on kind, links can only be cut, and only those between members")
		}
		i := slices.IndexFunc(made.sides, func(s *side) bool { return s.node == to })
		if i < 0 {
			i = len(made.sides)
			made.sides = append(made.sides, &side{node: to})
		}
		made.sides[i].senders = append(made.sides[i].senders, from.address)
	}
	if err := made.eachSide(made.begin); err != nil {
		made.Lift()
		return nil, err
	}
	return made, nil
}

func (c *cut) eachSide(do func(context.Context, *side) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), engine.Timeout)
	defer cancel()
	return errors.Join(cluster.Parallel(c.sides, func(s *side) error {
		if err := do(ctx, s); err != nil {
			return fmt.Errorf("%s: %w", s.node.member, err)
		}
		return nil
	})...)
}

// rules gives lines for iptables-restore. Those that count come before all that stop a
// packet, so that each of two cuts on one link sees what met it.
func (c *cut) rules(s *side, counting, stopping string) []string {
	lines := []string{"filter"}
	for _, sender := range s.senders {
		match := fmt.Sprintf("ETCDBENCH -s %s -p tcp -m multiport --ports %d", sender, peerPort)
		verdict := "DROP"
		if c.reset {
			// The other side's own resets must get through.
			match, verdict = match+" -m tcp ! --tcp-flags RST RST", "REJECT --reject-with tcp-reset"
		}
		lines = append(lines, fmt.Sprintf("%s %s -m comment --comment %s", counting, match, c.name),
			fmt.Sprintf("%s %s -j %s", stopping, match, verdict))
	}
	return lines
}

func (c *cut) begin(ctx context.Context, s *side) error {
	if _, err := s.node.faultShell.Run(ctx, c.rules(s, "-I", "-A")...); err != nil {
		return err
	}
	s.inForce = true
	err := c.readCounters(ctx, s)
	s.received = s.seen.received
	return err
}

// counters is what one node has seen of a cut.
type counters struct {
	packets, bytes int64
	received       map[string]int64
}

func (c *cut) readCounters(ctx context.Context, s *side) error {
	text, err := s.node.faultShell.Run(ctx, "traffic", strconv.Itoa(peerPort))
	s.seen = parseCounters(text, c.name, s.senders)
	return err
}

var (
	ruleCounters  = regexp.MustCompile(`^-A .* --comment "?(\w+)"? .*-c (\d+) (\d+)`)
	connectionEnd = regexp.MustCompile(`^\d+\s+\d+\s+(\S+)\s+(\S+)`)
	bytesReceived = regexp.MustCompile(`\bbytes_received:(\d+)`)
)

// parseCounters reads what traffic prints in node.sh.
func parseCounters(text, name string, senders []netip.Addr) counters {
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64)
		return n
	}
	m := counters{received: map[string]int64{}}
	for line := range strings.Lines(text) {
		if rule := ruleCounters.FindStringSubmatch(line); rule != nil && rule[1] == name {
			m.packets += number(rule[2])
			m.bytes += number(rule[3])
		}
		ends := connectionEnd.FindStringSubmatch(line)
		if ends == nil {
			continue
		}
		if peer, err := netip.ParseAddrPort(ends[2]); err == nil && slices.Contains(senders, peer.Addr().Unmap()) {
			var bytes int64
			if counter := bytesReceived.FindStringSubmatch(line); counter != nil {
				bytes = number(counter[1])
			}
			m.received[ends[1]+" "+ends[2]] = bytes
		}
	}
	return m
}

// Tally implements control.ActiveLinkRule. What crossed is taken from the kernel's count for
// each connection, which owes nothing to the rules.
func (c *cut) Tally() control.LinkTally {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The last good reading stands. A node that is out of reach ends the run anyway.
	if c.lifted || c.eachSide(c.readCounters) != nil {
		return c.tally
	}
	var sum control.LinkTally
	for _, s := range c.sides {
		sum.Open += int64(len(s.received))
		if c.reset {
			sum.Stopped += s.seen.packets
		} else {
			sum.Held += s.seen.bytes
		}
		for connection, bytes := range s.seen.received {
			sum.Crossed += max(bytes-s.received[connection], 0)
		}
	}
	sum.Crossed = max(sum.Crossed, c.tally.Crossed)
	c.tally = sum
	return sum
}

// Lift implements control.ActiveLinkRule.
func (c *cut) Lift() {
	c.Tally()
	c.mu.Lock()
	c.lifted = true
	c.mu.Unlock()
	err := c.eachSide(func(ctx context.Context, s *side) (err error) {
		if s.inForce {
			_, err = s.node.faultShell.Run(ctx, c.rules(s, "-D", "-D")...)
		}
		return err
	})
	if err != nil {
		c.cluster.unhealed.Store(new(fmt.Errorf("a partition could not be healed: %w", err)))
	}
}
