// Package report writes pages of HTML that need no script and load nothing: the
// report of a run, and the curves of a sweep.
package report

import (
	"embed"
	"html/template"
	"sync"
)

//go:embed templates
var templateFiles embed.FS

// templates parses on first use, since every member of a cluster is this program too.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.ParseFS(templateFiles, "templates/*"))
})

// table has a name in the first cell of each row.
type table struct {
	Headings []string
	Rows     [][]string
}
