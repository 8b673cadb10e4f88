package faults

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

// Each trait decides a verdict, a refusal or an estimate elsewhere, so a type gains one only on purpose.
func TestTraits(t *testing.T) {
	got := map[string]string{}
	for _, kind := range Types() {
		for trait, has := range reflect.ValueOf(TraitsOf(kind.Name)).Fields() {
			if has.Bool() {
				got[trait.Name] = strings.TrimSpace(got[trait.Name] + " " + kind.Name)
			}
		}
	}
	want := map[string]string{
		"HangsMember":        "pause stall-disk",
		"HoldsSyncs":         "slow-disk stall-disk",
		"RemovesData":        "compact delete restore",
		"DeletesObjects":     "delete",
		"RewritesDatabase":   "defrag",
		"TakesSnapshot":      "snapshot",
		"RestoresSnapshot":   "restore",
		"ClearsAlarms":       "disarm",
		"DuplicatesMemberID": "swap-data",
		"MayChangeEtcd":      "rolling-restart",
		"MayRunCommands":     "external",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if traits := TraitsOf("of a later release"); traits != (Traits{}) {
		t.Errorf("an unknown type has %+v", traits)
	}
}

// A target lets through every fault whose needs it offers, so a type that needs nothing
// runs even on somebody else's cluster.
func TestOnlyHarmlessTypesNeedNothing(t *testing.T) {
	var free []string
	for _, kind := range Types() {
		if (Spec{Type: kind.Name}).Needs() == 0 {
			free = append(free, kind.Name)
		}
	}
	if got := strings.Join(free, " "); got != "delete external" {
		t.Errorf("these need nothing: %s", got)
	}
}

func TestARoundOnAClusterWithoutItsInterfacesFails(t *testing.T) {
	bare := &target{Target: inject.NewTarget(struct{ control.Cluster }{}, envOf(3).topology())}
	bare.bindInterfaces()
	for _, kind := range Types() {
		fault := Spec{Type: kind.Name}.on(bare, time.Minute)
		_, err := fault.Inject(t.Context(), inject.Round{Fault: fault, Placement: inject.Placement{Members: []string{"m0"}}})
		if (err == nil) != kind.Traits.MayRunCommands {
			t.Errorf("%s: the error is %v", kind.Name, err)
		}
	}
}
