package configs

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

// AddNodes returns nodes-config.yaml with more hosts. The present file may be empty.
func AddNodes(present []byte, hosts []Host) ([]byte, error) {
	var entries []mapping
	for _, host := range hosts {
		host.Role = "" // some releases of oc refuse the key
		entries = append(entries, host.entry())
	}
	return addHosts(present, entries)
}

// AddBMCs returns bmc.yaml with more hosts. The trust goes into their own entries, so that it changes nothing for the others.
func AddBMCs(present []byte, hosts []Host, trust Trust) ([]byte, error) {
	if len(present) == 0 {
		return BMCConfig(hosts, trust)
	}
	return addHosts(present, bmcEntries(hosts, trust.entries()))
}

// addHosts keeps the file's other keys and its comments. An entry, whose first key is its hostname, replaces one of that name.
func addHosts(present []byte, entries []mapping) ([]byte, error) {
	if len(entries) == 0 {
		return present, nil
	}
	documents, problem := yamldoc.Parse(present)
	if problem == nil && len(documents) == 0 {
		text, err := encode(mapping{{"hosts", entries}})
		return slices.Concat(asWholeLines(present), text), err
	}
	var document yaml.Node
	if len(documents) != 1 || yaml.Unmarshal(present, &document) != nil || document.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New("it is not one YAML mapping")
	}
	root := document.Content[0]
	if valueOf(root, "hosts") == nil {
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "hosts"}, &yaml.Node{})
	}
	list := valueOf(root, "hosts")
	if list.Kind != yaml.SequenceNode && list.Kind != 0 && list.Tag != "!!null" {
		return nil, errors.New("its hosts are not a list")
	}
	root.Style = 0
	list.Kind, list.Tag, list.Value, list.Style = yaml.SequenceNode, "", "", 0
	for _, entry := range entries {
		node, err := nodeOf(entry)
		if err != nil {
			return nil, err
		}
		list.Content = slices.DeleteFunc(list.Content, func(other *yaml.Node) bool {
			name := valueOf(other, "hostname")
			return name != nil && strings.EqualFold(name.Value, node.Content[1].Value)
		})
		list.Content = append(list.Content, node)
	}
	return encodeNode(&document)
}

// asWholeLines is for a file that has only comments.
func asWholeLines(text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] == '\n' {
		return text
	}
	return append(slices.Clip(text), '\n')
}

// valueOf matches a key in any case, as the loader does.
func valueOf(parent *yaml.Node, key string) *yaml.Node {
	for i := 0; i+1 < len(parent.Content); i += 2 {
		if strings.EqualFold(parent.Content[i].Value, key) {
			return parent.Content[i+1]
		}
	}
	return nil
}
