package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/units"
)

var errNotBegun = errors.New("nothing may be written before the quota and the size of the database are known")

// Database is what is known of one member's before the run writes.
type Database struct {
	// Member is its name in the run, or for one that the run does not sample, any words that
	// tell the user which it is.
	Member string
	// Quota and Size are in bytes, and zero if the member does not tell them. A negative Quota is off.
	Quota, Size int64
	Alarms      []string
	// Sampled says that SawStatus or SawMetrics will tell its later sizes.
	Sampled bool
	// Remedy, if set, says how the run could learn what the member does not tell.
	Remedy string
}

// complete fills the gaps from what the user stated, and refuses those that remain. Where both
// give a quota, the lower holds.
func (r Rules) complete(members []Database) ([]*database, []history.Notice, error) {
	var (
		databases                              []*database
		statedQuota, statedSize, contradicting []string
		unknown                                unknowns
	)
	unsampled := !slices.ContainsFunc(members, func(m Database) bool { return m.Sampled && m.Size > 0 })
	for _, m := range members {
		d := &database{member: m.Member, quota: m.Quota, size: m.Size, follows: !m.Sampled || m.Size <= 0}
		databases = append(databases, d)
		switch {
		case r.Quota == 0:
		case m.Quota <= 0:
			d.quota = r.Quota
			statedQuota = append(statedQuota, m.Member)
		case m.Quota != r.Quota:
			d.quota = min(m.Quota, r.Quota)
			contradicting = append(contradicting, fmt.Sprintf("%s has %s", m.Member, units.Size(m.Quota)))
		}
		if m.Size <= 0 && r.DBSize > 0 {
			d.size = r.DBSize
			if unsampled {
				d.size += r.PriorRuns.grown
			}
			statedSize = append(statedSize, m.Member)
		}
		unknown.add(m, d)
	}
	var notices []history.Notice
	note := func(id string, members []string, format string, stated int64) {
		if len(members) > 0 {
			text := fmt.Sprintf(format, strings.Join(members, ", "), units.Size(stated))
			notices = append(notices, history.Notice{ID: id, Text: text})
		}
	}
	note("quota-stated", statedQuota, "The quota of %s is taken from --quota, as %s.", r.Quota)
	note("quota-differs", contradicting, "--quota is %[2]s, but %[1]s. The run keeps below the lower.", r.Quota)
	growth := "It grows with that of the other members."
	if unsampled {
		growth = "The run adds its own writes, and sees no others."
	}
	note("size-stated", statedSize, "The size of the database of %s is taken from --db-size, as %s. "+growth, r.DBSize)
	return databases, notices, unknown.explain()
}

// unknowns gathers what neither the members nor the user have said.
type unknowns struct {
	noQuota, quotaOff, noSize []string
	remedies                  []string
}

func (u *unknowns) add(told Database, completed *database) {
	switch {
	case completed.quota < 0:
		u.quotaOff = append(u.quotaOff, told.Member)
	case completed.quota == 0:
		u.noQuota = append(u.noQuota, told.Member)
	}
	if completed.size <= 0 {
		u.noSize = append(u.noSize, told.Member)
	}
	hidden := completed.quota == 0 || completed.size <= 0
	if hidden && told.Remedy != "" && !slices.Contains(u.remedies, told.Remedy) {
		u.remedies = append(u.remedies, told.Remedy)
	}
}

func (u *unknowns) explain() error {
	var facts, flags []string
	list := func(members []string) string { return strings.Join(members, ", ") }
	if len(u.noQuota) > 0 && slices.Equal(u.noQuota, u.noSize) {
		facts = append(facts, fmt.Sprintf("neither the quota nor the database's size of %s is known", list(u.noQuota)))
	} else {
		if len(u.noQuota) > 0 {
			facts = append(facts, fmt.Sprintf("the quota of %s is not known", list(u.noQuota)))
		}
		if len(u.noSize) > 0 {
			facts = append(facts, fmt.Sprintf("the database's size of %s is not known", list(u.noSize)))
		}
	}
	if len(u.quotaOff) > 0 {
		facts = append(facts, fmt.Sprintf("the quota of %s is turned off", list(u.quotaOff)))
		flags = append(flags, "--quota SIZE (the most that the database may hold)")
	} else if len(u.noQuota) > 0 {
		flags = append(flags, "--quota SIZE (etcd's --quota-backend-bytes)")
	}
	if len(u.noSize) > 0 {
		flags = append(flags, "--db-size SIZE (the largest DB SIZE of etcdctl endpoint status --cluster)")
	}
	if facts == nil {
		return nil
	}
	remedy := strings.Join(append(u.remedies, "give "+strings.Join(flags, " and ")), ", or ")
	return fmt.Errorf("nothing was written, since %s; %s", strings.Join(facts, ", and "), remedy)
}
