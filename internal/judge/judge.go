// Package judge turns a result directory's history into its result, and writes the files
// that follow from that.
//
// A run only records. Its verdict comes from reading the history back, by the same File that
// check, report and merge call, so it is the same wherever and whenever it is worked out. The rules
// are in checker and results; this package knows which histories a directory holds: one, a
// second for the events' cluster, or one for each shard of a merged load.
package judge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/progress"
	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/internal/resultdir"
	"github.com/etcdbench/etcdbench/internal/run"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// Run records a plan as run.Record does, and saves its result. When ctx ends, the check gives
// up too. An interrupt that comes after the last record changes nothing.
//
// Trouble with the cluster makes the result inconclusive. An error means that the
// result directory could not be written or read; a result may still come with it.
func Run(ctx, interrupt context.Context, plan run.Plan) (*results.Result, error) {
	return runKnowing(ctx, interrupt, plan, nil)
}

func runKnowing(ctx, interrupt context.Context, plan run.Plan, known headStarts) (*results.Result, error) {
	began, unrecorded := run.Record(ctx, interrupt, plan)
	if !began {
		return nil, unrecorded
	}
	result, err := fileKnowing(ctx, filepath.Join(plan.Dir, history.FileName), known)
	if err != nil {
		return nil, errors.Join(unrecorded, err)
	}
	defer progress.Begin(ctx, "writing the report").End()
	return result, errors.Join(unrecorded, Save(result, plan.Dir))
}

// File checks and evaluates a history file. If ctx ends first, the result has its
// figures but no verdict. The history of an events' cluster, below it, is judged too.
func File(ctx context.Context, file string) (*results.Result, error) {
	return fileKnowing(ctx, file, nil)
}

func fileKnowing(ctx context.Context, file string, known headStarts) (*results.Result, error) {
	defer setGCPercent(leastGCPercent)()
	defer progress.Begin(ctx, "checking the history").End()
	header := headerOf(history.Open(file))
	if header.Merge != nil {
		return judgeMerged(ctx, file, *header.Merge)
	}
	result, err := judge(ctx, file, "the history", known[file])
	if err != nil || !header.SplitEvents {
		return result, err
	}
	eventsFile := filepath.Join(filepath.Dir(file), resultdir.Events, history.FileName)
	events, err := judge(ctx, eventsFile, "the events' history", known[eventsFile])
	if err != nil {
		return nil, fmt.Errorf("the events had a cluster of their own: %w", err)
	}
	result.AddEvents(events)
	return result, nil
}

// headerOf gives an empty header for records that have none, and leaves the error to
// their next reader.
func headerOf(records history.Records) history.Header {
	for record, err := range records {
		if header, isHeader := record.(*history.Header); err == nil && isHeader {
			return *header
		}
		break
	}
	return history.Header{}
}

// A headStart is the work on a history that is done already. Either part may be nil.
type headStart struct {
	// report stands in for the check.
	report *checker.Report
	meter  *results.Meter
}

// headStarts is keyed by the paths of the files.
type headStarts map[string]headStart

// judge takes one history, which the progress calls name. The check runs beside the measurement,
// on one decoding of the file.
func judge(ctx context.Context, file, name string, done headStart) (*results.Result, error) {
	// This comes first, so that it does not cover what is written after the check.
	ofHistory := fingerprint(file)
	task, _ := progress.Reading(ctx, "checking "+name, file, 1)
	defer task.End()
	var measured *results.Measurement
	var checked checker.Report
	var unmeasured, unchecked error
	history.Share(file, task.Add,
		func(records history.Records) {
			measured, unmeasured = cmp.Or(done.meter, results.NewMeter()).Finish(records)
		},
		func(records history.Records) {
			if done.report != nil {
				checked = *done.report
			} else {
				checked, unchecked = checker.Check(ctx, records)
			}
		})
	if unchecked != nil && errors.Is(unchecked, ctx.Err()) {
		checked = checker.Report{Verdict: checker.Unknown}
	} else if unchecked != nil {
		return nil, unchecked
	}
	if unmeasured != nil {
		return nil, unmeasured
	}
	result := measured.Evaluate(checked)
	result.CheckDigest = checkDigest(ofHistory, result.Consistency)
	return result, nil
}

// judgeMerged checks each shard on its own clock.
func judgeMerged(ctx context.Context, file string, merge history.Merge) (*results.Result, error) {
	var shards []*results.Result
	for _, index := range merge.Shards {
		ownFile := filepath.Join(filepath.Dir(file), resultdir.Shard(index), history.FileName)
		own, err := judge(ctx, ownFile, fmt.Sprintf("shard %d", index), headStart{})
		if err == nil && (own.Shard == nil || *own.Shard != history.Shard{Index: index, Count: merge.Count}) {
			err = errors.New("its directory holds the history of another run")
		}
		if err != nil {
			return nil, fmt.Errorf("shard %d of the merged run: %w", index, err)
		}
		shards = append(shards, own)
	}
	task, records := progress.Reading(ctx, "computing the statistics of all shards", file, 1)
	defer task.End()
	return results.EvaluateMerged(records, shards)
}

// Save writes all that follows from a history into its directory.
func Save(result *results.Result, dir string) error {
	err := result.Save(dir)
	if result.Events != nil {
		err = errors.Join(err, result.Events.Save(filepath.Join(dir, resultdir.Events)))
	}
	return errors.Join(err, Report(result, dir))
}

// Report writes the files that present a result. One that fails does not stop the others.
func Report(result *results.Result, dir string) error {
	defer setGCPercent(leastGCPercent)()
	var picture string
	err := render.Files(result, dir)
	if draw := Picture(result); draw != nil {
		if drawErr := writePage(filepath.Join(dir, resultdir.PictureFile), draw.Picture); drawErr != nil {
			err = errors.Join(err, drawErr)
		} else {
			picture = resultdir.PictureFile
		}
	}
	return errors.Join(err, writePage(filepath.Join(dir, report.FileName), func(w io.Writer) error {
		header := headerOf(history.Open(filepath.Join(dir, history.FileName)))
		return report.Run{Result: result, Scenario: header.Source, Picture: picture}.Write(w)
	}))
}

// writePage leaves the file as it is if the page cannot be drawn.
func writePage(path string, draw func(io.Writer) error) error {
	var page bytes.Buffer
	if err := draw(&page); err != nil {
		return fmt.Errorf("draw %s: %w", path, err)
	}
	return os.WriteFile(path, page.Bytes(), 0o666)
}

// Picture returns the violation that has a picture, or nil.
func Picture(result *results.Result) *checker.Violation {
	for _, v := range result.Consistency.Violations {
		if v.Picture != nil {
			return &v
		}
	}
	return nil
}
