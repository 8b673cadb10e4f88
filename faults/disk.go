package faults

// diskTypes lists the faults of disks.
var diskTypes []Type
