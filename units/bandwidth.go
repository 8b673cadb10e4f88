package units

import (
	"fmt"
	"math/big"
	"strings"
)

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
