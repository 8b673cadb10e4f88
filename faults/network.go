package faults

// networkTypes lists the faults of links.
var networkTypes []Type
