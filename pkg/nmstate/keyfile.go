package nmstate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

var sectionOrder = []string{
	"connection", "bond", "bond-port", "bridge", "bridge-port", "ipv4", "ipv6",
	"ethernet", "vlan", "sriov", "vrf", "user", "802-1x", "ethtool", "infiniband",
}

type (
	keyfile map[string]section
	section map[string]string
)

// section returns a section, which from then on is written even if it is empty.
func (k keyfile) section(name string) section {
	if k[name] == nil {
		k[name] = section{}
	}
	return k[name]
}

// Escapes of GLib's key file format, so that a value cannot start a new line.
var escaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// set writes a value, unless it is empty.
func (sec section) set(key string, value any) {
	text := escaper.Replace(fmt.Sprint(value))
	if rest, ok := strings.CutPrefix(text, " "); ok {
		text = `\s` + rest
	}
	if text != "" {
		sec[key] = text
	}
}

// add writes the next of key0, key1 and so on, and returns its name.
func (p *profile) add(f family, key string, value any) string {
	counter := f.String() + key
	name := fmt.Sprint(key, p.counts[counter])
	p.counts[counter]++
	p.file.section(f.String()).set(name, value)
	return name
}

func (k keyfile) bytes() []byte {
	var sections []string
	for _, name := range sectionOrder {
		sec, ok := k[name]
		if !ok {
			continue
		}
		var text strings.Builder
		fmt.Fprintf(&text, "[%s]\n", name)
		for _, key := range slices.Sorted(maps.Keys(sec)) {
			fmt.Fprintf(&text, "%s=%s\n", key, sec[key])
		}
		sections = append(sections, text.String())
	}
	return []byte(strings.Join(sections, "\n"))
}
