package scenarios

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/etcdbench/etcdbench/units"
)

// readText reads a text file or a pipe of at most limit bytes. An error does not
// repeat the path.
func readText(path string, limit units.Size) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", withoutPath(err)
	}
	if len(data) > int(limit) {
		return "", fmt.Errorf("the file is larger than the limit of %s; shorten it", limit)
	}
	return decodeText(data)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// No-break spaces come with text that is copied from a web page. Ctrl-Z is the
// end-of-file mark of old Windows tools.
var tidyText = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ", "\x1a", "")

// decodeText turns text as any editor saves it into UTF-8 with line feeds.
func decodeText(data []byte) (string, error) {
	decoded, err := encodingOf(data).NewDecoder().Bytes(data)
	if err != nil || bytes.IndexByte(decoded, 0) >= 0 {
		return "", errors.New("the file is not text; save it as UTF-8")
	}
	return tidyText.Replace(string(decoded)), nil
}

// encodingOf goes by the byte-order mark or, as YAML does, by the zero bytes in
// the first character.
func encodingOf(data []byte) encoding.Encoding {
	head := string(data[:min(len(data), 4)])
	switch {
	case len(head) < 4:
	case head[:2] == "\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head[2:] == "\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head[:2] == "\xfe\xff" || head[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case head[:2] == "\xff\xfe" || head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	if utf8.Valid(data) {
		return encoding.Nop
	}
	// A wrong guess can spoil only prose: every name and number is ASCII.
	return charmap.Windows1252
}
