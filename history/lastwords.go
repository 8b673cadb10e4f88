package history

// LastWords is what a member said as it crashed by itself.
type LastWords struct {
	// Line is the panic or the fatal line, or else the last that it logged.
	Line string `json:"line"`
	// Log is the path of its log from the history's folder, such as logs/m1.log.
	Log string `json:"log"`
}
