package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/report"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/results/render"
)

// PictureFile is the name in a result folder of porcupine's picture of a violation.
const PictureFile = "counterexample.html"

// Judge checks and evaluates a history file. If ctx ends first, the result has its
// figures but no verdict. The history of an events' cluster, below it, is judged too.
func Judge(ctx context.Context, file string) (*results.Result, error) {
	records := history.Open(file)
	header := headerOf(records)
	if header.Merge != nil {
		return judgeMerged(ctx, records, *header.Merge, filepath.Dir(file))
	}
	result, err := judge(ctx, records)
	if err != nil || !header.SplitEvents {
		return result, err
	}
	events, err := judge(ctx, history.Open(filepath.Join(filepath.Dir(file), EventsFolder, history.FileName)))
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

func judge(ctx context.Context, records history.Records) (*results.Result, error) {
	checked, err := checker.Check(ctx, records)
	if err != nil && errors.Is(err, ctx.Err()) {
		checked = checker.Report{Verdict: checker.Unknown}
	} else if err != nil {
		return nil, err
	}
	return results.Evaluate(records, checked)
}

// ShardFolder is the part of a merged result folder that holds one shard's own.
func ShardFolder(index int) string { return filepath.Join("shards", strconv.Itoa(index)) }

// judgeMerged checks each shard on its own clock.
func judgeMerged(ctx context.Context, records history.Records, merge history.Merge, dir string) (*results.Result, error) {
	var shards []*results.Result
	for _, index := range merge.Shards {
		own, err := judge(ctx, history.Open(filepath.Join(dir, ShardFolder(index), history.FileName)))
		if err == nil && (own.Shard == nil || *own.Shard != history.Shard{Index: index, Count: merge.Count}) {
			err = errors.New("its folder holds the history of another run")
		}
		if err != nil {
			return nil, fmt.Errorf("shard %d of the merged run: %w", index, err)
		}
		shards = append(shards, own)
	}
	return results.EvaluateMerged(records, shards)
}

// Save writes all that follows from a history into its folder.
func Save(result *results.Result, dir string) error {
	err := result.Save(dir)
	if result.Events != nil {
		err = errors.Join(err, result.Events.Save(filepath.Join(dir, EventsFolder)))
	}
	return errors.Join(err, Report(result, dir))
}

// Report writes the files that present a result. One that fails does not stop the others.
func Report(result *results.Result, dir string) error {
	err, picture := render.Files(result, dir), ""
	if draw := Picture(result); draw != nil {
		if drawErr := writePage(filepath.Join(dir, PictureFile), draw.Picture); drawErr != nil {
			err = errors.Join(err, drawErr)
		} else {
			picture = PictureFile
		}
	}
	return errors.Join(err, writePage(filepath.Join(dir, report.FileName), func(w io.Writer) error {
		return report.Write(w, result, picture)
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
