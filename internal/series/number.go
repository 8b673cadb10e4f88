package series

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
)

// A DecimalMark is the sign before a number's fraction. The other one groups thousands.
type DecimalMark string

const (
	unknownMark  DecimalMark = ""
	decimalPoint DecimalMark = "point"
	decimalComma DecimalMark = "comma"
)

var (
	decimalNumber = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	swapMarks     = strings.NewReplacer(".", ",", ",", ".")
	thousands     = regexp.MustCompile(`^\+?[1-9]\d{0,2}([, '’\x{202f}\x{2009}]\d{3})+(\.\d*)?$`)
	groupSigns    = regexp.MustCompile(`[^\d.]`)
)

// read gives the value of a number that is written with this mark.
func (m DecimalMark) read(text string) (value float64, isNumber bool) {
	if m == decimalComma {
		text = swapMarks.Replace(text)
	}
	if thousands.MatchString(text) {
		text = groupSigns.ReplaceAllString(text, "")
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && decimalNumber.MatchString(text)
}

func isNumber(text string) bool {
	_, withPoint := decimalPoint.read(text)
	_, withComma := decimalComma.read(text)
	return withPoint || withComma
}

// markOf goes by the first cell of a column that only one mark can read, as 42.5 or 1.200,5.
func markOf(cells []string) DecimalMark {
	for _, cell := range cells {
		_, withPoint := decimalPoint.read(cell)
		_, withComma := decimalComma.read(cell)
		switch {
		case withPoint && !withComma:
			return decimalPoint
		case withComma && !withPoint:
			return decimalComma
		}
	}
	return unknownMark
}

// parse reads a text for which isNumber holds. It never guesses what 1.200 means.
func (m DecimalMark) parse(text string) (float64, error) {
	if m != unknownMark {
		value, fits := m.read(text)
		if !fits {
			return 0, fmt.Errorf("%s does not fit a column with a decimal %s; write all its numbers in one way",
				words.Quote(text), m)
		}
		return value, nil
	}
	withPoint, _ := decimalPoint.read(text)
	if withComma, _ := decimalComma.read(text); withComma != withPoint {
		return 0, fmt.Errorf("%s is ambiguous; add decimal: point if it is %v, or decimal: comma if it is %v",
			words.Quote(text), withPoint, withComma)
	}
	return withPoint, nil
}
