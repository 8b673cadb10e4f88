package run

import (
	"github.com/etcdbench/etcdbench/internal/resultdir"
)

const ScenarioFile = resultdir.ScenarioFile // shim: resultdir.ScenarioFile
