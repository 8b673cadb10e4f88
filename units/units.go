// Package units reads and writes sizes, bandwidths, rates, ratios and durations as
// people type them.
//
// Parsing yields only finite values of zero or more, and each such value is
// written as text that parses to exactly that value. An error quotes the text
// and says what to write instead.
package units

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxText bounds the work that one value can cause. It leaves room for any
// float64 without an exponent.
const maxText = 400

// The exponent is bounded so that exact arithmetic on a number stays cheap.
var numberAndUnit = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*(.*)$`)

// A kind is a sort of quantity, as errors describe it.
type kind struct {
	name     string
	examples string
}

func (k kind) invalid(text string) error {
	return fmt.Errorf("%s is not a %s; write it like %s", quote(text), k.name, k.examples)
}

func (k kind) tooLarge(text string) error {
	return fmt.Errorf("%s is too large for a %s; write it like %s", quote(text), k.name, k.examples)
}

// split separates a decimal number without a sign from the unit after it.
func (k kind) split(text string) (number, unit string, err error) {
	if len(text) > maxText {
		return "", "", k.invalid(text)
	}
	parts := numberAndUnit.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return "", "", k.invalid(text)
	}
	if parts[1][0] == '-' {
		return "", "", fmt.Errorf("%s is negative; write a %s of zero or more", quote(text), k.name)
	}
	return strings.TrimPrefix(parts[1], "+"), parts[2], nil
}

// quote shows the start of a text that may be long or hold control characters.
func quote(text string) string {
	const most = 40
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}

// decimal is the shortest text without an exponent that parses to x.
func decimal(x float64) string {
	if x == 0 {
		return "0" // Negative zero too.
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}
