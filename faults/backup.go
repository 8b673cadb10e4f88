package faults

var backupTypes []Type

// backups is what the snapshots of a run keep for its restores.
type backups struct{}
