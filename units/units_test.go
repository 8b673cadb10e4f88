package units

import (
	"encoding"
	"flag"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain makes the property tests repeat, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// examples is what one kind of quantity must do.
type examples[T comparable] struct {
	parse  func(string) (T, error)
	format func(T) string
	// written holds the texts that format gives, and read holds other spellings.
	written, read map[string]T
	// refused maps a text to a part of its error.
	refused map[string]string
	values  *rapid.Generator[T]
}

func (e examples[T]) check(t *testing.T) {
	for text, value := range e.written {
		if got := e.format(value); got != text {
			t.Errorf("%q is written as %q", text, got)
		}
		e.read[text] = value
	}
	for text, want := range e.read {
		if got, err := e.parse(text); got != want || err != nil {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "much", "NaN", "Inf", "0x10", "1,000", "1/2", "1e9999", "\x1b[2J", strings.Repeat("1", maxText+1)} {
		e.refused[text] = "; write it like "
	}
	e.refused["-1"] = "is negative"
	for text, want := range e.refused {
		got, err := e.parse(text)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want an error with %q", text, got, err, want)
		} else if len(err.Error()) > 200 || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("the error %q is not fit for a terminal", err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		value := e.values.Draw(t, "value")
		if got, err := e.parse(e.format(value)); got != value || err != nil {
			t.Fatalf("%q gives %v, %v", e.format(value), got, err)
		}
	})
}

func parse[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (T, error) {
	var value T
	err := P(&value).UnmarshalText([]byte(text))
	return value, err
}

func format[T encoding.TextMarshaler](value T) string {
	text, err := value.MarshalText()
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func TestSize(t *testing.T) {
	examples[Size]{
		parse: parse[Size], format: format[Size],
		written: map[string]Size{"0B": 0, "1023B": 1023, "100KiB": 102400, "100kB": 100_000, "1536MiB": 3 << 29, "2TB": 2e12},
		read: map[string]Size{
			"4096": 4096, "100Ki": 102400, "100k": 100_000, "100KB": 100_000, "8 GiB": 8 << 30, "8gib": 8 << 30,
			"1M": 1e6, "1.5MiB": 3 << 19, "0.1KiB": 102, "1e3": 1000, "+1B": 1,
		},
		refused: map[string]string{
			"100m": "write 100MiB or 100MB", "100Mb": "may mean bits", "1.5": "not a whole number of bytes",
			"5 pages": "not a size", "9223372036854775808": "too large", "9000000TiB": "too large",
		},
		values: rapid.Custom(func(t *rapid.T) Size {
			unit := rapid.SampledFrom(sizeUnits).Draw(t, "unit").size
			return Size(rapid.Int64Range(0, math.MaxInt64/int64(unit)).Draw(t, "count")) * unit
		}),
	}.check(t)
}

func TestRate(t *testing.T) {
	examples[Rate]{
		parse: parse[Rate], format: format[Rate],
		written: map[string]Rate{"0/s": 0, "200/s": 200, "0.5/s": 0.5, "1/m": 1.0 / 60, "1/h": 1.0 / 3600},
		read:    map[string]Rate{"200": 200, "600/m": 10, "600 / min": 10, "2/sec": 2, "7200/h": 2, "1e3": 1000},
		refused: map[string]string{"5k": "not a rate", "5/d": "not a rate", "5/ms": "not a rate", "1e999": "too large"},
		values:  rapid.Map(rapid.Float64Min(0), func(x float64) Rate { return Rate(x) }),
	}.check(t)
}

func TestRatio(t *testing.T) {
	examples[Ratio]{
		parse: parse[Ratio], format: format[Ratio],
		written: map[string]Ratio{"0%": 0, "7%": 0.07, "0.1%": 0.001, "100%": 1, "250%": 2.5},
		read:    map[string]Ratio{"0.01": 0.01, ".5": 0.5, "1 %": 0.01, "1e-3": 0.001},
		refused: map[string]string{"1%%": "not a ratio", "1s": "not a ratio", "1e999": "too large"},
		values:  rapid.Map(rapid.Float64Min(0), func(x float64) Ratio { return Ratio(x) }),
	}.check(t)
}

func TestDuration(t *testing.T) {
	examples[time.Duration]{
		parse: ParseDuration, format: FormatDuration,
		written: map[string]time.Duration{
			"0s": 0, "500ms": 500 * time.Millisecond, "10s": 10 * time.Second, "5m": 5 * time.Minute, "1h": time.Hour,
			"1h30m": 90 * time.Minute, "1h10m": 70 * time.Minute, "1h5s": time.Hour + 5*time.Second,
		},
		read: map[string]time.Duration{"0": 0, "0.0": 0, "30 s": 30 * time.Second, "1h 30m": 90 * time.Minute, "1.5h": 90 * time.Minute},
		refused: map[string]string{
			"30": "write 30s for seconds or 30ms for milliseconds", "1d": "not a duration", "1h30": "not a duration",
			"1 0s": "not a duration", "-5s": "is negative", "9999999h": "too large",
		},
		values: rapid.Map(rapid.Int64Min(0), func(n int64) time.Duration { return time.Duration(n) }),
	}.check(t)
}
