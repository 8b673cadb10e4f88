package explore

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/hunt"
	"github.com/etcdbench/etcdbench/results"
)

const (
	// FileName is the summary's name in the directory of an exploration.
	FileName      = "explore.json"
	formatVersion = 1
	// dirsKept bounds the directories of a group of inconclusive trials.
	dirsKept = 3
)

// Ending says why an exploration ended.
type Ending string

// Error lets an Ending be the cause of a context.
func (e Ending) Error() string { return string(e) }

// The endings.
const (
	AllTrials   Ending = "trials"
	OutOfTime   Ending = "time"
	Found       Ending = "finding"
	Interrupted Ending = "interrupt"
	GaveUp      Ending = "inconclusive"
	Unsaved     Ending = "error"
)

// Summary is what an exploration has shown so far, and the content of explore.json.
type Summary struct {
	// Version is the version of the format. New fields do not change it.
	Version int           `json:"version"`
	Tool    string        `json:"tool"`
	Etcd    hunt.Etcd     `json:"etcd"`
	Seed    uint64        `json:"seed"`
	Shard   history.Shard `json:"shard"`
	Started time.Time     `json:"started"`
	Seconds float64       `json:"seconds"`
	// Ended is empty while it runs.
	Ended   Ending          `json:"ended,omitempty"`
	Outcome results.Outcome `json:"outcome"`

	Trials       int `json:"trials"`
	Passed       int `json:"passed"`
	Failed       int `json:"failed"`
	Inconclusive int `json:"inconclusive"`

	// Findings and Doubts are in the order in which they first showed. A failed trial
	// counts for each of its symptoms, and an inconclusive one for its first reason.
	Findings []FailureGroup      `json:"findings"`
	Doubts   []InconclusiveGroup `json:"doubts"`
	Coverage Coverage            `json:"coverage"`
}

// Group is the trials that ended alike.
type Group struct {
	Count      int `json:"count"`
	FirstTrial int `json:"firstTrial"`
	// FirstAfter is the seconds from the start until that trial had been judged.
	FirstAfter float64 `json:"firstAfter"`
	// Folders names those that were saved beside explore.json.
	Folders []string `json:"folders"`
	// Ingredients names those that all of them had.
	Ingredients []string `json:"ingredients"`
}

// FailureGroup is a failure and its repeats.
type FailureGroup struct {
	hunt.Symptom
	Group
	// second is set if its first trial had a graver symptom too.
	second bool
}

// InconclusiveGroup is the trials that were inconclusive for one reason.
type InconclusiveGroup struct {
	// Reason is its code and subject, and Example what the first trial said of it.
	Reason  string `json:"reason"`
	Example string `json:"example"`
	Group
}

func newSummary(plan Plan) *Summary {
	return &Summary{
		Version: formatVersion, Tool: plan.Tool, Etcd: plan.Etcd, Seed: plan.Seed, Shard: plan.Shard, Started: time.Now(),
		Outcome: results.Inconclusive, Findings: []FailureGroup{}, Doubts: []InconclusiveGroup{}, Coverage: newCoverage(plan.Ingredients),
	}
}

// add says whether a group has taken the trial's directory.
func (s *Summary) add(t trial) (keep bool) {
	s.Trials++
	s.Seconds = time.Since(s.Started).Seconds()
	s.Coverage.add(t)
	switch {
	case len(t.symptoms) > 0:
		s.Failed++
		keep = true
		for n, symptom := range t.symptoms {
			i := s.failureGroupOf(symptom)
			if i < 0 {
				i = len(s.Findings)
				s.Findings = append(s.Findings, FailureGroup{Symptom: symptom, second: n > 0})
			}
			s.Findings[i].Also = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Findings[i].Also, symptom.Also))))
			s.Findings[i].add(t, s.Seconds, true)
		}
	case t.inconclusive != nil:
		s.Inconclusive++
		group := s.inconclusiveGroupOf(t)
		keep = len(group.Folders) < dirsKept
		group.add(t, s.Seconds, keep)
	default:
		s.Passed++
	}
	switch {
	case slices.ContainsFunc(s.Findings, func(f FailureGroup) bool { return f.Kind == hunt.Violation }):
		s.Outcome = results.Violation
	case s.Failed > 0:
		s.Outcome = results.Fail
	case s.Passed > 0:
		s.Outcome = results.Pass
	}
	return keep
}

func (s *Summary) failureGroupOf(symptom hunt.Symptom) int {
	return slices.IndexFunc(s.Findings, func(f FailureGroup) bool { return f.Signature == symptom.Signature })
}

func (s *Summary) inconclusiveGroupOf(t trial) *InconclusiveGroup {
	reason := string(t.inconclusive.Code)
	if t.inconclusive.Subject != "" {
		reason += ": " + t.inconclusive.Subject
	}
	if i := slices.IndexFunc(s.Doubts, func(d InconclusiveGroup) bool { return d.Reason == reason }); i >= 0 {
		return &s.Doubts[i]
	}
	s.Doubts = append(s.Doubts, InconclusiveGroup{Reason: reason, Example: t.inconclusive.Summary})
	return &s.Doubts[len(s.Doubts)-1]
}

func (g *Group) add(t trial, seconds float64, kept bool) {
	g.Count++
	if g.Count == 1 {
		g.FirstTrial, g.FirstAfter, g.Ingredients = t.number, seconds, append([]string{}, t.ingredients...)
	}
	g.Ingredients = slices.DeleteFunc(g.Ingredients, func(name string) bool { return !slices.Contains(t.ingredients, name) })
	if kept {
		g.Folders = append(g.Folders, t.dir)
	}
}

// save never shows a reader half a file.
func (s *Summary) save(dir string) error {
	s.Seconds = time.Since(s.Started).Seconds()
	text, err := json.MarshalIndent(s, "", "  ")
	path := filepath.Join(dir, FileName)
	if err == nil {
		err = os.WriteFile(path+".tmp", append(text, '\n'), 0o666)
	}
	if err == nil {
		err = os.Rename(path+".tmp", path)
	}
	if err != nil {
		return fmt.Errorf("save %s: %w", FileName, err)
	}
	return nil
}
