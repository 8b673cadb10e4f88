package faults

var maintenanceTypes []Type
