package yamldoc

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

var anyType = reflect.TypeFor[any]()

// Decode fills a value by its json tags, and leaves out what has a problem. It
// also returns the document as normalized JSON: known keys are spelled as their tags,
// scalars have their fields' types, and unknown keys stay as they were written.
//
// A string tagged `text:"json"` also takes a mapping, which becomes its JSON.
func (d *Document) Decode(into any) (json.RawMessage, []Problem) {
	r := reader{places: d.places, counts: map[Kind]int{}}
	normalized, err := json.Marshal(r.value(d.root, reflect.TypeOf(into), ""))
	if err != nil || json.Unmarshal(normalized, into) != nil {
		r.report(WrongType, d.root, "", "a value has a type that its field cannot hold", "check the file against the reference")
	}
	return normalized, r.problems
}

type reader struct {
	places   map[string]Place
	problems []Problem
	// counts is by kind, so that unknown keys, which a caller may ignore, hide no other.
	counts map[Kind]int
}

func (r *reader) report(kind Kind, node *yaml.Node, path, message, remedy string) {
	r.counts[kind]++
	if r.counts[kind] > maxProblems {
		return
	}
	r.problems = append(r.problems, Problem{Place: placeOf(node), Kind: kind, Path: path, Message: message, Remedy: remedy})
}

// value returns node as plain maps, slices and scalars in the shape of want.
func (r *reader) value(node *yaml.Node, want reflect.Type, path string) any {
	node = resolve(node)
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	if reflect.PointerTo(want).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		want = anyType
	}
	if node.Kind == yaml.ScalarNode {
		return r.scalar(node, want, path)
	}
	isList := node.Kind == yaml.SequenceNode
	switch kind := want.Kind(); {
	case isList && kind == reflect.Slice && len(node.Content) > maxListLength:
		r.report(WrongType, node, path,
			fmt.Sprintf("the list has %d entries, over the limit of %d", len(node.Content), maxListLength),
			"shorten it; a cluster has at most 2000 hosts")
		return nil
	case isList && kind == reflect.Slice:
		return r.list(node, want.Elem(), path)
	case isList && kind == reflect.Interface:
		return r.list(node, anyType, path)
	case !isList && kind == reflect.Struct:
		return r.object(node, fieldsOf(want), path)
	case !isList && kind == reflect.Map:
		return r.mapping(node, want.Elem(), path)
	case !isList && kind == reflect.Interface:
		return r.mapping(node, anyType, path)
	}
	r.wrongType(node, want, path)
	return nil
}

// child reads the value under a key or in a list, and notes where it is.
func (r *reader) child(label, node *yaml.Node, want reflect.Type, path string) any {
	if node.Kind == yaml.ScalarNode && node.Value != "" {
		label = node
	}
	r.places[strings.ToLower(path)] = placeOf(label)
	return r.value(node, want, path)
}

func (r *reader) list(node *yaml.Node, want reflect.Type, path string) []any {
	items := []any{}
	for _, item := range node.Content {
		// A dash with nothing after it is an empty row.
		if want != anyType && item.Tag == nullTag && item.Value == "" {
			continue
		}
		items = append(items, r.child(item, item, want, fmt.Sprintf("%s[%d]", path, len(items))))
	}
	return items
}

func (r *reader) mapping(node *yaml.Node, want reflect.Type, path string) map[string]any {
	result := map[string]any{}
	for _, e := range r.entries(node, path, func(key string) string { return key }) {
		result[e.name] = r.child(e.key, e.value, want, join(path, e.name))
	}
	return result
}

func (r *reader) object(node *yaml.Node, known fields, path string) map[string]any {
	result := map[string]any{}
	for _, e := range r.entries(node, path, known.spell) {
		at := join(path, e.name)
		field, ok := known.byKey[strings.ToLower(e.name)]
		switch {
		case !ok:
			r.unknownKey(e.key, known, at)
			result[e.name] = r.child(e.key, e.value, anyType, at)
		case field.Tag.Get("text") == "json" && resolve(e.value).Kind == yaml.MappingNode:
			// Plain maps and scalars always encode.
			text, _ := json.Marshal(r.child(e.key, e.value, anyType, at))
			result[e.name] = string(text)
		default:
			result[e.name] = r.child(e.key, e.value, field.Type, at)
		}
	}
	return result
}

func (r *reader) unknownKey(key *yaml.Node, known fields, path string) {
	switch {
	case strings.Contains(key.Value, nbsp):
		r.report(Syntax, key, path, nbspMessage, nbspRemedy)
	case strings.ContainsAny(key.Value, curlyQuotes):
		r.report(Syntax, key, path, curlyMessage, curlyRemedy)
	case len(known.names) == 0:
		r.report(UnknownKey, key, path, "unknown key", "remove it: this block has no keys")
	default:
		r.report(UnknownKey, key, path, "unknown key", suggest.Remedy(key.Value, known.names))
	}
}

type entry struct {
	name       string
	key, value *yaml.Node
}

// entries returns a mapping's own entries, then those that its merge keys add.
func (r *reader) entries(node *yaml.Node, path string, spell func(string) string) []entry {
	var result, merged []entry
	lines := map[string]int{}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), node.Content[i+1]
		name := spell(key.Value)
		first, repeated := lines[name]
		switch {
		case key.Tag == mergeTag:
			merged = append(merged, r.mergedEntries(resolve(value), path, spell)...)
		case key.Kind != yaml.ScalarNode:
			r.report(Syntax, key, path, "a key is a list or a mapping, as an unfilled {{ template }} is", "fill it in, or "+quotingRemedy)
		case repeated:
			r.report(Syntax, key, join(path, name), fmt.Sprintf("duplicate key, first used on line %d", first), "keep one of the two")
		default:
			lines[name] = key.Line
			result = append(result, entry{name, key, value})
		}
	}
	for _, e := range merged {
		if _, overridden := lines[e.name]; !overridden {
			lines[e.name] = e.key.Line
			result = append(result, e)
		}
	}
	return result
}

func (r *reader) mergedEntries(node *yaml.Node, path string, spell func(string) string) []entry {
	var result []entry
	switch node.Kind {
	case yaml.MappingNode:
		result = r.entries(node, path, spell)
	case yaml.SequenceNode:
		for _, item := range node.Content {
			result = append(result, r.mergedEntries(resolve(item), path, spell)...)
		}
	default:
		r.report(Syntax, node, path, "<< merges only mappings", "use an alias of one, as in <<: *defaults")
	}
	return result
}

var plainKey = lazy.Regexp(`^[\w./-]{1,64}$`)

// join extends a path. An odd key is not shown: it may be part of a secret that
// lost its quotes.
func join(path, key string) string {
	if !plainKey().MatchString(key) {
		key = "(key)"
	}
	if path == "" {
		return key
	}
	return path + "." + key
}
