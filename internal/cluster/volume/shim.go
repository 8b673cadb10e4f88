package volume

import (
	"github.com/etcdbench/etcdbench/faults"
)

// by hand: volume.Open(dir, faults.Specs(planned).DiskRules(), false)
func New(dir string, planned faults.Specs) (*Volume, error) {
	return Open(dir, planned.DiskRules(), false)
}
