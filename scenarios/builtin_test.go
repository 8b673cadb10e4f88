package scenarios

import (
	"cmp"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/workload"
)

func TestBuiltIns(t *testing.T) {
	var names []string
	for _, builtIn := range BuiltIns() {
		names = append(names, builtIn.Name)
		t.Run(builtIn.Name, func(t *testing.T) {
			s := mustLoad(t, builtIn.Name)
			wantEqual(t, s.Name, builtIn.Name)
			wantEqual(t, s.Description, builtIn.Description)
			wantEqual(t, reload(t, s), s)
			if s.Description == "" || s.Question == "" || len(s.Expect) == 0 || builtIn.Source[0] != '#' {
				t.Error("a built-in needs a description, a question, an expectation and an opening comment")
			}
			for _, variant := range builtIn.Variants {
				changed, err := LoadVariant(builtIn.Name, variant.Name)
				if err != nil {
					t.Fatal(err)
				}
				wantEqual(t, reload(t, changed), changed)
				if variant.Description == "" || reflect.DeepEqual(changed.Expect, s.Expect) {
					t.Errorf("the variant %s needs a description and expectations of its own", variant.Name)
				}
			}
			for line := range strings.Lines(string(builtIn.Source)) {
				mustLoad(t, builtIn.Name, overridesIn(line)...)
			}
		})
	}
	wantEqual(t, names[0], "quickstart")
	for _, pattern := range workload.Types() {
		if !slices.Contains(names, pattern.Name) {
			t.Errorf("the workload type %s has no built-in", pattern.Name)
		}
	}
}

func TestEachQuestionHasOneDirectory(t *testing.T) {
	dirOf, questionOf := map[string]string{}, map[string]string{}
	for _, builtIn := range BuiltIns() {
		files, _ := filepath.Glob("builtin/*/" + builtIn.Name + ".yaml")
		if len(files) != 1 {
			t.Fatalf("the name %s belongs to %v", builtIn.Name, files)
		}
		dir, question := filepath.Dir(files[0]), builtIn.Question
		if cmp.Or(dirOf[question], dir) != dir || cmp.Or(questionOf[dir], question) != question {
			t.Errorf("%s asks %q, unlike the others of its directory", files[0], question)
		}
		dirOf[question], questionOf[dir] = dir, question
	}
}

func TestTheScenariosOfOpenBugsLoad(t *testing.T) {
	files, _ := filepath.Glob("../examples/open-bugs/*.yaml")
	wantEqual(t, len(files), 3)
	for _, file := range files {
		mustLoad(t, file)
	}
}

var setFlag = regexp.MustCompile(`--set ('[^']*'|\S+=\S+)`)

// overridesIn finds the overrides that a line of prose suggests.
func overridesIn(line string) []string {
	var overrides []string
	for _, match := range setFlag.FindAllStringSubmatch(line, -1) {
		overrides = append(overrides, strings.Trim(match[1], "'"))
	}
	return overrides
}
