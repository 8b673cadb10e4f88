package faults

var memberTypes []Type
