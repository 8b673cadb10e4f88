package scenarios

import (
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/yamltree"
	"github.com/etcdbench/etcdbench/results"
	"github.com/etcdbench/etcdbench/units"
)

// A bound is the min or max of an expectation. The unit is empty if the metric is
// unknown, and the value is nil if there is no bound.
type bound struct {
	unit  results.Unit
	value *float64
}

// boundForm reads a bound in the form of its metric's unit.
type boundForm struct{}

func (boundForm) name() string { return "the metric's" }

// The limits keep a bound exact as a float64. That of a ratio also catches 5
// written for 5%, which would always hold.
func (boundForm) decode(d *decoder, n *yamltree.Node, f field) {
	b := valueOf[bound](f)
	switch b.unit {
	case results.Seconds:
		b.value = decodeBound(d, n, f.label, `max:"1000h"`, time.Duration.Seconds)
	case results.Bytes:
		b.value = decodeBound(d, n, f.label, `max:"1024TiB"`, toFloat[units.Size])
	case results.BytesPerSecond:
		b.value = decodeBound(d, n, f.label, "", toFloat[units.Bandwidth])
	case results.Count:
		b.value = decodeBound(d, n, f.label, `max:"1e15"`, toFloat[int])
	case results.Ratio:
		b.value = decodeBound(d, n, f.label, `max:"100%"`, toFloat[units.Ratio])
	case results.PerSecond:
		b.value = decodeBound(d, n, f.label, "", toFloat[units.Rate])
	}
	f.value.Set(reflect.ValueOf(b))
}

func decodeBound[T any](d *decoder, n *yamltree.Node, label string, tag reflect.StructTag, convert func(T) float64) *float64 {
	var value T
	f := plainField(label, &value)
	f.tag = tag
	if !d.decode(n, f) {
		return nil
	}
	return new(convert(value))
}

func toFloat[T ~int | ~int64 | ~float64](value T) float64 { return float64(value) }

func (boundForm) encode(f field) *yamltree.Node {
	b := valueOf[bound](f)
	if b.value == nil {
		return nil
	}
	switch value := *b.value; b.unit {
	case results.Seconds:
		whole, fraction := math.Modf(value)
		return durationForm.write(time.Duration(whole)*time.Second + time.Duration(math.Round(fraction*1e9)))
	case results.Bytes:
		return sizeForm.write(units.Size(value))
	case results.BytesPerSecond:
		return bandwidthForm.write(units.Bandwidth(value))
	case results.Ratio:
		return ratioForm.write(units.Ratio(value))
	case results.PerSecond:
		return rateForm.write(units.Rate(value))
	default:
		return yamltree.Raw(strconv.FormatFloat(value, 'f', -1, 64))
	}
}

func (boundForm) schema(field) *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"number", "string"}, Minimum: new(0.0)}
}
