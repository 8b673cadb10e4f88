package volume

import (
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/control"
)

// by hand: volume.Open(dir, faults.Specs(planned).DiskRules(), false)
func New(dir string, planned faults.Specs) (*Volume, error) {
	return Open(dir, planned.DiskRules(), false)
}

// by hand: volume.Open(dir, rules, false)
func ForRules(dir string, rules []control.DiskRule) (*Volume, error) { return Open(dir, rules, false) }
