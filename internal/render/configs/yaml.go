package configs

import (
	"bytes"
	"errors"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// mapping keeps its keys in the order that people expect to read them.
type mapping []entry

type entry struct {
	key   string
	value any
}

func (m *mapping) add(key string, value any) { *m = append(*m, entry{key, value}) }

// commented is a value whose key has comment lines above it.
type commented struct {
	value any
	lines []string
}

func withComment(value any, lines ...string) commented { return commented{value, lines} }

// comment replaces control characters, since the lines quote what a BMC says.
func (c commented) comment() string {
	var lines []string
	for _, line := range c.lines {
		parts := strings.FieldsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) })
		lines = append(lines, "# "+strings.Join(parts, " "))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// quoted is text that a reader of YAML 1.1 might take for a number.
type quoted string

func (q quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// nodeOf builds the tree itself, since the library's encoder drops the comments of nested nodes.
func nodeOf(value any) (*yaml.Node, error) {
	node := &yaml.Node{}
	var children []any
	switch value := value.(type) {
	case mapping:
		node.Kind = yaml.MappingNode
		for _, e := range value {
			key := &yaml.Node{Kind: yaml.ScalarNode, Value: e.key}
			if c, ok := e.value.(commented); ok {
				key.HeadComment = c.comment()
				e.value = c.value
			}
			children = append(children, key, e.value)
		}
	case []mapping:
		node.Kind = yaml.SequenceNode
		for _, item := range value {
			children = append(children, item)
		}
	case *yaml.Node:
		return value, nil
	default:
		return node, node.Encode(value)
	}
	for _, child := range children {
		built, err := nodeOf(child)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, built)
	}
	return node, nil
}

func encode(document mapping) ([]byte, error) {
	root, err := nodeOf(document)
	if err != nil {
		return nil, err
	}
	return encodeNode(root)
}

func encodeNode(root *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}
