package scenarios

import (
	"embed"
	"io/fs"
	"slices"

	"github.com/etcdbench/etcdbench/internal/yamltree"
)

// builtInFiles has a directory for each question. A file's name is its scenario's, and is unique among all.
//
//go:embed builtin/*/*.yaml
var builtInFiles embed.FS

// BuiltIn is a scenario that is part of the program. Load takes its name.
type BuiltIn struct {
	Name        string
	Description string
	// Source is its file, with the comments.
	Source []byte
	// Question is the wider one that it shares with other built-ins.
	Question string
	Variants []Variant
}

// BuiltIns lists the built-in scenarios: quickstart, and then the others by name.
func BuiltIns() []BuiltIn {
	var builtIns []BuiltIn
	for _, name := range builtInNames() {
		text := builtInSource(name)
		root := yamltree.Parse(string(text), &yamltree.Source{Name: name}, new(yamltree.Problems))
		builtIns = append(builtIns, BuiltIn{name, root.TextOf("description"), text, root.TextOf("question"), variantsIn(root)})
	}
	return builtIns
}

func builtInNames() []string {
	names := []string{"quickstart"}
	files, _ := fs.Glob(builtInFiles, "builtin/*/*.yaml") // Only a bad pattern fails.
	for _, file := range files {
		if name := stem(file); name != names[0] {
			names = append(names, name)
		}
	}
	slices.Sort(names[1:])
	return names
}

// builtInSource takes a name from builtInNames.
func builtInSource(name string) []byte {
	files, _ := fs.Glob(builtInFiles, "builtin/*/"+name+".yaml")
	text, _ := builtInFiles.ReadFile(files[0])
	return text
}
