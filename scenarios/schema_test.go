package scenarios

import (
	"encoding/json"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"
)

// againstSchema returns a function that validates YAML as an editor would.
func againstSchema(t *testing.T) func(text string) error {
	t.Helper()
	data, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(data, &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	return func(text string) error {
		var instance any
		if err := yaml.Unmarshal([]byte(text), &instance); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(instance)
	}
}

func TestSchemaAcceptsWhatLoads(t *testing.T) {
	validate := againstSchema(t)
	texts := map[string]string{}
	for _, path := range []string{plainFile, frozenFile, "testdata/valid-json.json", "testdata/v1-resolved.golden"} {
		texts[path] = readFile(t, path)
	}
	for _, builtIn := range BuiltIns() {
		texts[builtIn.Name] = string(builtIn.Source)
	}
	for name, text := range texts {
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemaRejects(t *testing.T) {
	validate := againstSchema(t)
	for _, text := range []string{
		"duration: 10s",
		"duration: 10\nworkloads: [{type: pod-churn}]",
		"duration: 10s\nworkloads: []",
		"duration: 10s\nworkloads: [{type: pods}]",
		"duration: 10s\nworkloads: [{type: pod-churn, ttl: 1s}]",
		"duration: 10s\nworkloads: [{type: pod-churn, rate: -1}]",
		"duration: 10s\nworkloads: [{type: pod-churn, size: big}]",
		minimal + "colour: blue",
		minimal + "version: 2",
		minimal + "cluster: {members: 8}",
		minimal + "cluster: {endpoints: some}",
		minimal + "faults: [{type: kill, member: []}]",
		minimal + "expect: [{metric: speed, max: 1}]",
		minimal + "expect: [{metric: errors}]",
	} {
		if validate(text) == nil {
			t.Errorf("the schema accepts:\n%s", text)
		}
	}
}
