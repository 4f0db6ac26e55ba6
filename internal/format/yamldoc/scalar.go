package yamldoc

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

// Bool reads a boolean in any of the spellings of YAML 1.1, or as 1 or 0.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1":
		return true, true
	case "false", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}

// Int reads a whole number, in decimal or as 0x hexadecimal.
func Int(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		return strconv.ParseInt(digits, 16, 64)
	}
	return strconv.ParseInt(text, 10, 64)
}

func (r *reader) scalar(node *yaml.Node, want reflect.Type, path string) any {
	isPlain := node.Style == 0
	switch {
	case !strings.HasPrefix(node.Tag, "!!"):
		r.report(Syntax, node, path, "a value that starts with ! is read as a YAML tag", quotingRemedy)
		return nil
	case node.Tag == nullTag && node.Anchor != "" && want.Kind() == reflect.String:
		r.report(Syntax, node, path, "a value that starts with & is read as a YAML anchor", quotingRemedy)
		return nil
	case isPlain && strings.IndexAny(node.Value, curlyQuotes) == 0:
		r.report(Syntax, node, path, curlyMessage, curlyRemedy)
		return nil
	case node.Tag == nullTag:
		return nil
	}
	switch zero := reflect.Zero(want); {
	case want.Kind() == reflect.Interface:
		return untyped(node)
	case want.Kind() == reflect.String:
		return node.Value
	case want.Kind() == reflect.Bool:
		if value, ok := Bool(node.Value); ok {
			return value
		}
	case zero.CanInt():
		if n, err := Int(node.Value); err == nil && !zero.OverflowInt(n) {
			return n
		}
	case zero.CanUint():
		if n, err := Int(node.Value); err == nil && n >= 0 && !zero.OverflowUint(uint64(n)) {
			return n
		}
	}
	r.wrongType(node, want, path)
	return nil
}

// untyped reads a scalar as Kubernetes does, which is by YAML 1.1.
func untyped(node *yaml.Node) any {
	var number float64
	switch {
	case node.Tag == "!!int":
		var whole any
		if node.Decode(&whole) == nil {
			return json.Number(fmt.Sprint(whole))
		}
	case node.Tag == "!!float":
		if node.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number) {
			return number
		}
	case node.Style == 0 || node.Tag == "!!bool":
		if value, ok := Bool(node.Value); ok {
			return value
		}
	}
	return node.Value
}

// quotable matches short values that cannot be a URL with credentials or JSON.
// secretPath matches the fields near which even those may be a password.
var (
	quotable   = lazy.Regexp(`^[\w.:/, -]{0,60}$`)
	secretPath = regexp.MustCompile(`(?i)^$|secret|password|proxy|bmc|credentials|fencing|vcenter|prism|802\.1x|data$`)
)

func (r *reader) wrongType(node *yaml.Node, want reflect.Type, path string) {
	found := "a single value"
	switch {
	case node.Kind == yaml.SequenceNode:
		found = "a list"
	case node.Kind == yaml.MappingNode:
		found = "a mapping"
	case quotable().MatchString(node.Value) && !secretPath.MatchString(path):
		found = strconv.Quote(node.Value)
	}
	var expected, remedy string
	switch want.Kind() {
	case reflect.Struct, reflect.Map:
		expected, remedy = "a mapping", `write "key: value" lines, with a space after each colon`
	case reflect.Slice:
		expected, remedy = "a list", `put each item on a line of its own, after "- "`
	case reflect.String:
		expected, remedy = "text", "write one value, in single quotes if it has brackets or colons"
	case reflect.Bool:
		expected, remedy = "a boolean", "write true or false"
	default:
		expected, remedy = "a whole number in its range", "write digits only, with no unit"
	}
	r.report(WrongType, node, path, fmt.Sprintf("must be %s, not %s", expected, found), remedy)
}
