package workload

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/load/pace"
)

func TestValidate(t *testing.T) {
	pods := func(rate pace.Pace, clients int) Settings {
		return &podChurnSettings{Pods: 1, Size: 1000, Rate: rate, Clients: clients}
	}
	for want, spec := range map[string]Spec{
		"at: workload \"w\" starts at 10s": {At: 10 * time.Second, Settings: pods(pace.Steady(1), 0)},
		"for: workload \"w\" lasts past":   {At: time.Second, For: 10 * time.Second, Settings: pods(pace.Steady(1), 0)},
		"add clients":                      {Settings: pods(pace.Pace{Max: true}, 0)},
		"remove clients":                   {Settings: pods(pace.Steady(1), 4)},
		"rate of zero":                     {Settings: pods(pace.Steady(0), 0)},
		"above the limit":                  {Settings: pods(pace.Pace{Points: []pace.Point{{Rate: 2e6}}}, 0)},
		"order of time":                    {Settings: pods(pace.Pace{Points: []pace.Point{{At: 2, Rate: 1}, {At: 1, Rate: 1}}}, 0)},
		"whole number of seconds":          {Settings: &eventStormSettings{Rate: pace.Steady(1), TTL: 1500 * time.Millisecond}},
		"grace period of 1s":               {Settings: &heartbeatSettings{Nodes: 1, Interval: time.Second, Grace: time.Second}},
		"Leases a second":                  {Settings: &heartbeatSettings{Nodes: 1e6, Interval: time.Second / 2, Grace: time.Second}},
	} {
		spec.Name = "w"
		var got []string
		spec.Validate(10*time.Second, func(field, problem string) { got = append(got, field+": "+problem) })
		if len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("the problems are %q, want one with %q", got, want)
		}
	}
	for _, kind := range Types() {
		Spec{Settings: kind.Defaults()}.Validate(time.Second, func(_, problem string) { t.Errorf("%s: %s", kind.Name, problem) })
	}
}

func TestWhatTheAPICannotDoIsRefused(t *testing.T) {
	storm := func(change func(*eventStormSettings)) Settings {
		settings := defaultsOf[*eventStormSettings](eventStormType)
		change(settings)
		return settings
	}
	for want, spec := range map[string]Spec{
		"namespace":    {Name: "My_Storm", Settings: storm(func(*eventStormSettings) {})},
		"is taken":     {Name: "kube-system", Settings: storm(func(*eventStormSettings) {})},
		"1MiB":         {Name: "w", Settings: &contentionSettings{Keys: 1, Writers: 2, Rate: pace.Steady(1), Size: 2 << 20}},
		"1000 events":  {Name: "w", Settings: storm(func(s *eventStormSettings) { s.LeaseObjects = 1 })},
		"5% of ttl":    {Name: "w", Settings: storm(func(s *eventStormSettings) { s.LeaseReuse = 10 * time.Minute })},
		"256KiB":       wholeCluster(func(s *kubernetesSettings) { s.PodSize = 1 << 20 }),
		"preloaded or": {Name: "w", Settings: &listStormSettings{Resource: "pods", Rate: pace.Steady(1), Size: 64, Preloaded: "/registry/"}},
	} {
		var problems []string
		report := func(_, problem string) { problems = append(problems, problem) }
		if spec.Validate(time.Minute, report); problems != nil {
			t.Errorf("straight to etcd: %q", problems)
		}
		spec.Via = history.ViaAPI
		if spec.Validate(time.Minute, report); len(problems) != 1 || !strings.Contains(problems[0], want) {
			t.Errorf("got %q, want one problem with %q", problems, want)
		}
	}
}
