package faults

import (
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

const NeedDisks = control.CanHoldDisks // shim: control.CanHoldDisks

func Needs(specs []Spec) control.Capabilities { return Specs(specs).Needs() } // by hand: Specs(specs).Needs()

type Selector = inject.Selector               // shim: inject.Selector
type Answers = inject.Answers                 // shim: inject.Answers
func NewAnswers(specs []Spec) *inject.Answers { return Specs(specs).Answers() } // by hand: Specs(specs).Answers()
