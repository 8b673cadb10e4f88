package checker

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/etcdbench/etcdbench/checker/internal/simulation"
	"github.com/etcdbench/etcdbench/history"
)

// scramble changes one number, flag, key or list somewhere in v.
func scramble(v reflect.Value, r *rand.Rand) bool {
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil() && scramble(v.Elem(), r)
	case reflect.Struct:
		return scramble(v.Field(r.IntN(v.NumField())), r)
	case reflect.Slice:
		if v.Len() == 0 {
			return false
		}
		if r.IntN(4) > 0 {
			return scramble(v.Index(r.IntN(v.Len())), r)
		}
		v.Set(v.Slice(1, v.Len()))
	case reflect.Bool:
		v.SetBool(!v.Bool())
	case reflect.Int64:
		v.SetInt([]int64{0, -1, 1, v.Int() + 1, v.Int() - 1, v.Int() / 2, math.MaxInt64, math.MinInt64}[r.IntN(8)])
	case reflect.String:
		v.SetString([]string{"", "\x00", "\xff", simulation.Prefix + "00000/object-01"}[r.IntN(4)])
	default:
		return false
	}
	return true
}

// A broken server can send anything, and the checker must still come to an end.
func FuzzScrambledHistory(f *testing.F) {
	for seed := range runs(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		config := troubled(seed)
		config.Calls = 200
		records, err := history.ReadAll(bytes.NewReader(encode(t, func(emit func(history.Record)) { simulation.Run(config, emit) })))
		if err != nil {
			t.Fatal(err)
		}
		r := rand.New(rand.NewPCG(seed, 5))
		for left := 1 + r.IntN(30); left > 0; {
			var part any
			switch record := records[r.IntN(len(records))].(type) {
			case *history.Answer:
				part = &record.Response
			case *history.WatchAnswer:
				part = record
			case *history.Call:
				part = record.Request.Range
			}
			if scramble(reflect.ValueOf(part), r) {
				left--
			}
		}
		report := judge(t, records)
		if (report.Verdict == Violated) != (len(report.Violations) > 0) {
			t.Fatal(render(report))
		}
	})
}
