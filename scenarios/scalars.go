package scenarios

import (
	"cmp"
	"encoding"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/units"
)

// scalarForm is one word or number, for a field whose type converts to T.
type scalarForm[T any] struct {
	noun    string
	example string
	parse   func(text string) (T, error)
	write   func(T) *yamltree.Node
	// jsonType is what the schema allows besides a string that matches pattern.
	jsonType, pattern string
}

const decimalPattern = `^\s*\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?\s*`

var (
	boolForm = scalarForm[bool]{
		noun: "boolean", example: "true", jsonType: "boolean", parse: parseBool, write: yamltree.Raw[bool],
	}
	intForm = scalarForm[int]{
		noun: "integer", example: "3", jsonType: "integer", pattern: decimalPattern + "$", parse: parseInt,
		write: yamltree.Raw[int],
	}
	seedForm = scalarForm[*uint64]{
		noun: "integer", example: "7", jsonType: "integer", pattern: decimalPattern + "$", parse: parseSeed,
		write: func(seed *uint64) *yamltree.Node { return yamltree.Raw(*seed) },
	}
	textForm     = scalarForm[string]{noun: "text", example: `"some text"`, jsonType: "number", parse: parseText, write: yamltree.Text}
	durationForm = quantityForm("duration", "30s", `^\s*\+?(([\d.]+\s*(ns|us|µs|ms|s|m|h)\s*)+|[0.]+\s*)$`,
		units.ParseDuration, units.FormatDuration)
	sizeForm = quantityForm("size", "100KiB", decimalPattern+`([kKMgGtT][iI]?|m[iIbB])?[bB]?\s*$`,
		unmarshal[units.Size], units.Size.String)
	ratioForm = quantityForm("ratio", "1%", decimalPattern+`%?\s*$`, unmarshal[units.Ratio], units.Ratio.String)
	rateForm  = quantityForm("rate", "200", decimalPattern+`(/\s*(s|sec|m|min|h))?\s*$`, unmarshal[units.Rate], units.Rate.String)

	bandwidthForm = quantityForm("bandwidth", "125MiB/s", decimalPattern+`([kKmMgGtT][iI]?)?(B?(\s*/\s*s)?|bit(\s*/\s*s)?|[bB]ps)\s*$`,
		unmarshal[units.Bandwidth], units.Bandwidth.String)
)

func quantityForm[T any](noun, example, pattern string, parse func(string) (T, error), format func(T) string) scalarForm[T] {
	return scalarForm[T]{noun, example, parse, func(value T) *yamltree.Node { return yamltree.Text(format(value)) }, "number", pattern}
}

func (s scalarForm[T]) decode(d *decoder, n *yamltree.Node, f field) {
	if n.Kind != yamltree.Scalar {
		example := s.example
		if allowed := f.enum(); len(allowed) > 0 {
			example = allowed[0]
		}
		d.Add(n.At, "%s cannot be %s; give it one value, such as %s", f.label, n.Describe(), example)
		return
	}
	// Tools that follow YAML 1.1 rewrite off as false.
	if on, err := parseBool(n.Text); err == nil && !on && f.tag.Get("zero") != "" {
		f.value.SetZero()
		return
	}
	parsed, err := s.parse(n.Text)
	if err == nil {
		err = s.check(reflect.ValueOf(parsed), n.Text, f)
	}
	if err != nil {
		d.Add(n.At, "%s: %v", f.label, err)
		return
	}
	f.value.Set(reflect.ValueOf(parsed).Convert(f.value.Type()))
}

// check holds a value against the tags of its field.
func (s scalarForm[T]) check(value reflect.Value, text string, f field) error {
	if value.IsZero() && f.tag.Get("zero") != "" {
		return nil
	}
	if allowed := f.enum(); len(allowed) > 0 && !slices.Contains(allowed, text) {
		return fmt.Errorf("unknown value %s; %s", words.Quote(text), words.Suggest(text, allowed))
	}
	if limit := s.limit(f, "min"); limit != nil && magnitude(value) < *limit {
		return fmt.Errorf("%s is too low; write %s or more", words.Quote(text), f.tag.Get("min"))
	}
	if limit := s.limit(f, "max"); limit != nil && magnitude(value) > *limit {
		return fmt.Errorf("%s is above the limit; write %s or less", words.Quote(text), f.tag.Get("max"))
	}
	return nil
}

// limit returns the value of the tag min or max, or nil.
func (s scalarForm[T]) limit(f field, key string) *float64 {
	text, present := f.tag.Lookup(key)
	if !present {
		return nil
	}
	value, err := s.parse(text)
	if err != nil {
		panic(fmt.Sprintf("scenarios: the tag %s of %s: %v", key, f.label, err))
	}
	return new(magnitude(reflect.ValueOf(value)))
}

func magnitude(number reflect.Value) float64 {
	return number.Convert(reflect.TypeFor[float64]()).Float()
}

func (s scalarForm[T]) encode(f field) *yamltree.Node {
	if word := f.tag.Get("zero"); word != "" && f.value.IsZero() {
		return yamltree.Text(word)
	}
	if len(f.enum()) > 0 && f.value.IsZero() {
		return nil
	}
	value, _ := reflect.TypeAssert[T](f.value.Convert(reflect.TypeFor[T]()))
	return s.write(value)
}

func (s scalarForm[T]) schema(f field) *jsonschema.Schema {
	if allowed := f.enum(); len(allowed) > 0 {
		return enumSchema(allowed)
	}
	schema := &jsonschema.Schema{Types: []string{s.jsonType, "string"}, Pattern: s.pattern}
	if s.pattern != "" {
		schema.Minimum, schema.Maximum = cmp.Or(s.limit(f, "min"), new(0.0)), s.limit(f, "max")
	}
	if s.noun == "duration" {
		// The only duration that needs no unit is 0.
		schema.Minimum, schema.Maximum = new(0.0), new(0.0)
	}
	if word := f.tag.Get("zero"); word != "" {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Enum: []any{word, false}}}}
	}
	return schema
}

func unmarshal[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](text string) (T, error) {
	var value T
	err := P(&value).UnmarshalText([]byte(text))
	return value, err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is not a boolean; write true or false", words.Quote(text))
}

var decimalNumber = regexp.MustCompile(decimalPattern + "$")

// parseWhole reads a whole number from 0 up that fits in so many bits. JSON
// writers may spell it 3.0 or 1e3. A leading zero does not make it octal.
func parseWhole(text string, bits int) (uint64, error) {
	digits, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	var exact *big.Rat
	if len(digits) <= maxDigits && decimalNumber.MatchString(digits) {
		exact, _ = new(big.Rat).SetString(strings.TrimSpace(digits))
	}
	switch {
	case exact == nil || !exact.IsInt():
		return 0, fmt.Errorf("%s is not a whole number; write only digits, as in 1000", words.Quote(text))
	case negative:
		return 0, fmt.Errorf("%s is negative; write it without the sign", words.Quote(text))
	case exact.Num().BitLen() > bits:
		return 0, fmt.Errorf("%s is too large; write a smaller number", words.Quote(text))
	}
	return exact.Num().Uint64(), nil
}

func parseInt(text string) (int, error) {
	whole, err := parseWhole(text, strconv.IntSize-1)
	return int(whole), err
}

func parseSeed(text string) (*uint64, error) {
	seed, err := parseWhole(text, 64)
	return &seed, err
}

func parseText(text string) (string, error) {
	if len(text) > maxTextLength {
		return "", fmt.Errorf("the text is longer than the limit of %d bytes; shorten it", maxTextLength)
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		return "", fmt.Errorf("%s holds a control character; remove it", words.Quote(text))
	}
	return strings.ToValidUTF8(text, "\ufffd"), nil
}
