package testenv

import (
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// SetYAML returns a document with a value at a path such as hosts.0.role. Nil removes the key.
func SetYAML(tb testing.TB, text, path string, value any) string {
	tb.Helper()
	var document any
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		tb.Fatal(err)
	}
	changed, err := yaml.Marshal(withValue(document, strings.Split(path, "."), value))
	if err != nil {
		tb.Fatal(err)
	}
	return string(changed)
}

func withValue(node any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	if index, err := strconv.Atoi(path[0]); err == nil {
		list, _ := node.([]any)
		if index == len(list) {
			list = append(list, nil)
		}
		list[index] = withValue(list[index], path[1:], value)
		return list
	}
	mapping, _ := node.(map[string]any)
	if mapping == nil {
		mapping = map[string]any{}
	}
	mapping[path[0]] = withValue(mapping[path[0]], path[1:], value)
	if mapping[path[0]] == nil {
		delete(mapping, path[0])
	}
	return mapping
}
