// Command constrain-crd applies the defaults and validation rules in constraints.yaml to a CustomResourceDefinition
// file, in place.
package main

import (
	_ "embed"
	"fmt"
	"log"
	"math"
	"os"
	"strings"

	"sigs.k8s.io/yaml"
)

//go:embed constraints.yaml
var constraintsYAML []byte

type constraint struct {
	Paths []string       `json:"paths"`
	Set   map[string]any `json:"set"`
}

type jsonObject = map[string]any

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: constrain-crd CRD.yaml")
	}
	if err := rewriteCRD(os.Args[1]); err != nil {
		log.Fatalf("applying constraints to %s: %v", os.Args[1], err)
	}
}

func rewriteCRD(filePath string) error {
	var constraints []constraint
	if err := yaml.UnmarshalStrict(constraintsYAML, &constraints); err != nil {
		return err
	}
	content, err := os.ReadFile(filePath)
	if err != nil {
		return err
	}
	var crd jsonObject
	if err := yaml.Unmarshal(content, &crd); err != nil {
		return err
	}
	versions, _ := getNestedObject(crd, "spec")["versions"].([]any)
	for _, version := range versions {
		spec := getNestedObject(version, "schema", "openAPIV3Schema", "properties", "spec")
		for _, c := range constraints {
			if err := c.applyToSpec(spec); err != nil {
				return err
			}
		}
		addInt32Bounds(spec)
	}
	if content, err = yaml.Marshal(crd); err != nil {
		return err
	}
	return os.WriteFile(filePath, content, 0o644)
}

func (c constraint) applyToSpec(spec jsonObject) error {
	for _, path := range c.Paths {
		schemas := findSchemas(spec, path)
		if len(schemas) == 0 {
			return fmt.Errorf("the schema has no field spec.%s", path)
		}
		for _, schema := range schemas {
			for key, value := range c.Set {
				schema[key] = value
				if value == nil {
					delete(schema, key)
				}
			}
		}
	}
	return nil
}

// addInt32Bounds sets an explicit minimum and maximum on int32 fields, because API servers before 1.36 do not derive
// them from the format. One stored out-of-range value would make every client fail to decode the list.
func addInt32Bounds(schema jsonObject) {
	if schema["format"] == "int32" {
		for key, bound := range map[string]int{"minimum": math.MinInt32, "maximum": math.MaxInt32} {
			if schema[key] == nil {
				schema[key] = bound
			}
		}
	}
	for _, field := range findSchemas(schema, "*") {
		addInt32Bounds(field)
	}
}

// findSchemas returns the schemas at a dot-separated path. Arrays are traversed implicitly; "[]" selects an array's
// items and "*" matches every field.
func findSchemas(schema jsonObject, path string) []jsonObject {
	if path == "" {
		return []jsonObject{schema}
	}
	if items := getNestedObject(schema, "items"); items != nil {
		return findSchemas(items, strings.TrimPrefix(path, "[]"))
	}
	segment, remainingPath, _ := strings.Cut(path, ".")
	var matches []jsonObject
	for name := range getNestedObject(schema, "properties") {
		if segment == name || segment == "*" {
			matches = append(matches, findSchemas(getNestedObject(schema, "properties", name), remainingPath)...)
		}
	}
	return matches
}

func getNestedObject(parent any, keys ...string) jsonObject {
	current, _ := parent.(jsonObject)
	for _, key := range keys {
		current, _ = current[key].(jsonObject)
	}
	return current
}
