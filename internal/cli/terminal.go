package cli

import (
	"io"
	"os"

	"golang.org/x/term"
)

// terminalWidth is zero unless w is a terminal that takes escape codes.
func terminalWidth(w io.Writer) int {
	file, isFile := w.(*os.File)
	if !isFile || os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

func wantsColor(w io.Writer) bool {
	return terminalWidth(w) > 0 && os.Getenv("NO_COLOR") == ""
}
