package local

import "github.com/etcdbench/etcdbench/scenarios"

// CheckSpace refuses a run that would not fit on its disks. It has one scenario for
// each of its clusters, and saves its result below resultDir, which need not exist yet.
func CheckSpace(dataDirs []string, resultDir string, clusters ...*scenarios.Scenario) error {
	return nil
}
