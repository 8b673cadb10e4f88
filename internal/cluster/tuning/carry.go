package tuning

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/scenarios"
)

// CommandLine follows the names under which a real member would have its settings. Those
// stay when its binary changes, whereas Translate would spell them anew. The zero value
// has none.
type CommandLine struct{ settings []setting }

// setting has the name that etcd 3.7 gives it, and the flag by which a member got it.
type setting struct {
	name string
	flag scenarios.Flag
}

// bothSpellings is the minor version that still takes the names which it has deprecated.
const bothSpellings = 6

func knows(name string, minor int) bool {
	plain, experimental := strings.CutPrefix(name, Experimental)
	since, renamed := graduated[plain]
	switch {
	case name == gatesFlag:
		return minor >= gatesSince
	case renamed && experimental:
		return minor < since || since == bothSpellings && minor == bothSpellings
	case renamed:
		return minor >= since
	case slices.ContainsFunc(gates, func(g gate) bool { return g.flag == name }):
		return minor <= bothSpellings
	}
	return true
}

// spell gives a setting as the one flag that etcd 3.minor has for it.
func spell(flag scenarios.Flag, minor int) (scenarios.Flag, error) {
	spelled, err := Translate([]scenarios.Flag{flag}, minor)
	if err != nil {
		return flag, err
	}
	return spelled[0], nil
}

// Start is a start of etcd 3.minor with the flags so far, and with more that take the
// place of those for the same settings. Its error names a flag that would stop it.
func (c *CommandLine) Start(minor int, more []scenarios.Flag) error {
	for _, flag := range more {
		parts, err := respell(flag, bothSpellings+1)
		if err != nil {
			return err
		}
		for _, part := range parts {
			given := setting{part.Name, scenarios.Flag{Name: flag.Name, Value: part.Value}}
			if flag.Name == gatesFlag {
				given.flag = joinGates([]scenarios.Flag{part})[0]
			}
			if !knows(flag.Name, minor) {
				if given.flag, err = spell(given.flag, minor); err != nil {
					return err
				}
			}
			c.settings = slices.DeleteFunc(c.settings, func(s setting) bool { return s.name == given.name })
			c.settings = append(c.settings, given)
		}
	}
	for _, s := range c.settings {
		if knows(s.flag.Name, minor) {
			continue
		}
		known, err := spell(s.flag, minor)
		if err != nil {
			return err
		}
		return fmt.Errorf("etcd 3.%d would not start with the flag %s, which the members have; change it to %s=%s",
			minor, s.flag.Name, known.Name, known.Value)
	}
	return nil
}
