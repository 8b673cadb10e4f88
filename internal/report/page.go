// Package report writes pages of HTML that need no script and load nothing: the
// report of a run, and the curves of a sweep.
//
// Go code turns a result into plain tables and charts, whose paths are already in the
// coordinates of an SVG. The templates only lay those out, and html/template escapes a
// user's text. All charts over time share one timeAxis, so that a fault lines up with its
// effects. It has a fixed number of columns, which bounds the page of a long run.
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
