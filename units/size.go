package units

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// Size is a number of bytes. As text it is 4096, 100KiB, 100Ki, 100kB or 8 GiB.
type Size int64

// Binary multiples of a byte.
const (
	KiB Size = 1 << 10
	MiB Size = 1 << 20
	GiB Size = 1 << 30
)

var sizeKind = kind{"size", "4096, 100KiB, 100kB or 2GiB"}

// sizeUnits is in the order in which String prefers them.
var sizeUnits = []struct {
	name string
	size Size
}{
	{"TiB", 1 << 40}, {"TB", 1e12},
	{"GiB", GiB}, {"GB", 1e9},
	{"MiB", MiB}, {"MB", 1e6},
	{"KiB", KiB}, {"kB", 1e3},
	{"B", 1},
}

// String writes the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	for _, unit := range sizeUnits {
		if s != 0 && s%unit.size == 0 {
			return strconv.FormatInt(int64(s/unit.size), 10) + unit.name
		}
	}
	return "0B"
}

// MarshalText returns the text of String.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a size. A fraction of a larger unit, such as 0.1GiB, is
// rounded down to whole bytes.
func (s *Size) UnmarshalText(data []byte) error {
	text := string(data)
	number, suffix, err := sizeKind.split(text)
	if err != nil {
		return err
	}
	switch suffix {
	case "m":
		return fmt.Errorf("%s is ambiguous, since m means a thousandth in Kubernetes; write %sMiB or %[2]sMB", quote(text), number)
	case "Kb", "Mb", "Gb", "Tb":
		return fmt.Errorf("%s may mean bits; for bytes write %s%siB or %[2]s%[3]sB", quote(text), number, suffix[:1])
	}
	unit, known := sizeUnit(suffix)
	exact, valid := new(big.Rat).SetString(number)
	if !known || !valid {
		return sizeKind.invalid(text)
	}
	if unit == 1 && !exact.IsInt() {
		return fmt.Errorf("%s is not a whole number of bytes; add a unit, as in %sMiB", quote(text), number)
	}
	exact.Mul(exact, big.NewRat(int64(unit), 1))
	bytes := new(big.Int).Quo(exact.Num(), exact.Denom())
	if !bytes.IsInt64() {
		return sizeKind.tooLarge(text)
	}
	*s = Size(bytes.Int64())
	return nil
}

// sizeUnit looks a unit up in any case, with or without its final B.
func sizeUnit(suffix string) (Size, bool) {
	for _, unit := range sizeUnits {
		if strings.EqualFold(suffix, unit.name) || strings.EqualFold(suffix+"B", unit.name) {
			return unit.size, true
		}
	}
	return 0, false
}

// Bandwidth is a number of bytes a second. As text it is 125MiB, 125MiB/s,
// 125MB/s, 100Mbit, 100Mbit/s or 1Gbps.
type Bandwidth int64

var bandwidthKind = kind{"bandwidth", "125MiB/s, 125MB/s, 100Mbit/s or 1Gbps"}

// String writes the bandwidth exactly, in bytes a second.
func (b Bandwidth) String() string { return Size(b).String() + "/s" }

// MarshalText returns the text of String.
func (b Bandwidth) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText reads a bandwidth, rounded down to whole bytes a second. A bare
// number counts bytes.
func (b *Bandwidth) UnmarshalText(data []byte) error {
	text := string(data)
	number, suffix, err := bandwidthKind.split(text)
	if err != nil {
		return err
	}
	suffix = strings.ReplaceAll(suffix, " ", "")
	if prefix, ok := strings.CutSuffix(suffix, "bps"); ok {
		suffix = prefix + "bit"
	} else if prefix, ok := strings.CutSuffix(suffix, "Bps"); ok {
		suffix = prefix + "B"
	} else {
		suffix = strings.TrimSuffix(suffix, "/s")
	}
	prefix, inBits := strings.CutSuffix(suffix, "bit")
	unit, known := sizeUnit(prefix)
	exact, valid := new(big.Rat).SetString(number)
	switch {
	case !known || !valid || inBits && strings.HasSuffix(strings.ToUpper(prefix), "B"):
		return bandwidthKind.invalid(text)
	case suffix == "m" || strings.HasSuffix(suffix, "b"):
		return fmt.Errorf("%s may mean bits or bytes; write %s%sbit/s or %[2]s%[3]sB/s", quote(text), number, strings.TrimSuffix(suffix, "b"))
	case inBits:
		exact.Quo(exact, big.NewRat(8, 1))
	}
	exact.Mul(exact, big.NewRat(int64(unit), 1))
	bytes := new(big.Int).Quo(exact.Num(), exact.Denom())
	switch {
	case !bytes.IsInt64():
		return bandwidthKind.tooLarge(text)
	case bytes.Sign() == 0 && exact.Sign() != 0:
		// Zero would read as no limit at all.
		return fmt.Errorf("%s is less than a byte a second; write it like %s", quote(text), bandwidthKind.examples)
	}
	*b = Bandwidth(bytes.Int64())
	return nil
}
