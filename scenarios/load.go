package scenarios

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/textfile"
	"github.com/etcdbench/etcdbench/internal/words"
)

// Load reads the file of that name or, if there is none, the built-in scenario.
//
// Each override is PATH=VALUE, and they apply in order. A path reaches an item of
// a list by its name or its index: workloads.storm.rate=5000. The value null
// removes what the path names, and expect=null the default expectations too.
//
// The error has one line for each problem, which starts with its file, line and
// column, or with the override.
func Load(nameOrFile string, overrides ...string) (*Scenario, error) {
	return LoadVariant(nameOrFile, "", overrides...)
}

// LoadVariant is Load for one of the scenario's Variants, which applies before the
// overrides. The empty name is the scenario itself.
func LoadVariant(nameOrFile, variant string, overrides ...string) (*Scenario, error) {
	text, from, err := open(nameOrFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", words.Printable(nameOrFile), err)
	}
	return loadVariant(text, from, variant, overrides)
}

func open(nameOrFile string) (string, *source, error) {
	info, err := os.Stat(nameOrFile)
	if err == nil && !info.IsDir() {
		text, err := textfile.Read(nameOrFile, maxFileSize)
		return text, &source{name: nameOrFile, dir: filepath.Dir(nameOrFile)}, err
	}
	for _, name := range builtInNames() {
		if name == nameOrFile {
			return string(builtInSource(name)), &source{name: name + ".yaml"}, nil
		}
	}
	switch {
	case err == nil:
		return "", nil, fmt.Errorf("this is a folder; name a scenario file, such as %s", filepath.Join(nameOrFile, "scenario.yaml"))
	case !errors.Is(err, fs.ErrNotExist):
		return "", nil, textfile.WithoutPath(err)
	}
	if name, found := nearest(stem(nameOrFile), builtInNames()); found {
		return "", nil, fmt.Errorf("no such file or built-in scenario; did you mean the built-in %q?", name)
	}
	return "", nil, errors.New(`no such file or built-in scenario; check the path, or see "etcdbench list"`)
}

// stem is a file's name without its folder and extension.
func stem(path string) string {
	base := filepath.Base(path)
	if stem := strings.TrimSuffix(base, filepath.Ext(base)); stem != "" {
		return stem
	}
	return base
}

func load(text string, from *source, overrides []string) (*Scenario, error) {
	return loadVariant(text, from, "", overrides)
}

func loadVariant(text string, from *source, variant string, overrides []string) (*Scenario, error) {
	const example = "duration: 30s and workloads: [{type: pod-churn}]"
	var found problems
	root := parse(text, from, &found)
	switch {
	case root == nil:
		return nil, found.err()
	case root.shape == null:
		found.add(root.at, "the file is empty; a scenario needs at least %s", example)
		return nil, found.err()
	case root.shape != mapping:
		found.add(root.at, "a scenario must be a mapping, not %s; it needs at least %s", root.describe(), example)
		return nil, found.err()
	}
	applyVariant(root, variant, &found)
	label := root.textOf("variant")
	for i, override := range overrides {
		applyOverride(root, override, &source{name: "--set " + shorten(override, 200), order: i + 2}, &found)
	}
	if changed := root.textOf("variant"); changed != "" && changed != label {
		found.add(root.where("variant"), "an override comes too late to pick a variant; use --variant")
	}
	if err := checkVersion(root); err != nil {
		return nil, err
	}
	root.entries = slices.DeleteFunc(root.entries, func(e entry) bool {
		return e.key == "$schema" || strings.HasPrefix(e.key, "x-")
	})

	doc := defaults()
	d := &decoder{problems: &found, failed: map[*node]bool{}}
	d.decodeFields(root, fieldsOf(reflect.ValueOf(doc), ""), "the scenario")
	if doc.Name == "" {
		doc.Name = safeName(stem(from.name))
	}
	inheritForEvents(root.get("cluster"), &doc.Cluster)
	protectSnapshots(root.get("cluster"), &doc.Cluster)
	d.validate(root, &doc.Scenario)
	if expect := root.get("expect"); (expect == nil || expect.shape == null) && !isSavedRun(from) {
		doc.Expect = defaultExpectations()
	}
	doc.Expect = defaultsForEvents(doc.Expect, doc.Cluster.Events != nil)
	if len(found) == 0 && !fitsInAFile(doc) {
		found.add(root.at, "with its aliases and defaults written out, the scenario is above the limit of %s, %d keys or %d words; shorten it", maxFileSize, maxKeys, maxTokens)
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	return &doc.Scenario, nil
}

// fitsInAFile reports whether a result's copy of the scenario would load again.
func fitsInAFile(doc *document) bool {
	text := doc.text()
	return len(text) <= int(maxFileSize) && parse(text, &source{}, new(problems)) != nil
}

// checkVersion comes first and alone, since nothing else can be judged in a
// format that we do not know.
func checkVersion(root *node) error {
	var found problems
	switch version, err := parseInt(root.textOf("version")); {
	case err != nil:
		// An absent version is fine, and a malformed one is reported with the rest.
	case version > formatVersion:
		found.add(root.where("version"), "the file has format version %d, and this etcdbench reads up to %d; upgrade etcdbench", version, formatVersion)
	case version < 1:
		found.add(root.where("version"), "there is no format version %d; write %d, or leave the field out", version, formatVersion)
	}
	return found.err()
}
