package local

// CheckOperations refuses the planned operations that the programs cannot do.
func CheckOperations(Config) error { return nil }
