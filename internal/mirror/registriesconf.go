package mirror

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/pelletier/go-toml/v2"
)

// registriesConf is version 2 of containers-registries.conf(5).
type registriesConf struct {
	SearchRegistries []string   `toml:"unqualified-search-registries"`
	Registries       []registry `toml:"registry,omitempty"`
	// Version1 holds the [registries.*] tables of the older format.
	Version1 map[string]any `toml:"registries,omitempty"`
}

type registry struct {
	Location   string     `toml:"location"`
	Prefix     string     `toml:"prefix"`
	DigestOnly bool       `toml:"mirror-by-digest-only"`
	Blocked    bool       `toml:"blocked,omitempty"`
	Mirrors    []endpoint `toml:"mirror"`
}

type endpoint struct {
	Location string `toml:"location"`
}

// RegistriesConf returns the hosts' /etc/containers/registries.conf. The service
// reads the same file to give the cluster its mirrors, and looks only at location.
func (r Rules) RegistriesConf() []byte {
	var conf registriesConf
	for _, rule := range r.effective() {
		entry := registry{Location: rule.Source, DigestOnly: true, Blocked: rule.NeverContactSource}
		for _, mirror := range rule.Mirrors {
			entry.Mirrors = append(entry.Mirrors, endpoint{Location: mirror})
		}
		conf.Registries = append(conf.Registries, entry)
	}
	data, err := toml.Marshal(conf)
	if err != nil {
		panic(err) // Strings and booleans always encode.
	}
	return data
}

// ParseRegistriesConf reads the mirror rules of a registries.conf. The caller
// adds the file's name to an error.
func ParseRegistriesConf(data []byte) (Rules, error) {
	var conf registriesConf
	if err := toml.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &conf); err != nil {
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := decodeErr.Position()
			err = fmt.Errorf("line %d, column %d: %w", line, column, err)
		}
		return nil, fmt.Errorf("%w; write TOML as in containers-registries.conf(5)", err)
	}
	if len(conf.Version1) > 0 {
		return nil, errors.New("[registries.*] tables belong to version 1 of the format: write a [[registry]] table for each source")
	}
	var rules Rules
	for i, entry := range conf.Registries {
		rule, err := entry.rule()
		if err != nil {
			return nil, fmt.Errorf("[[registry]] number %d: %w", i+1, err)
		}
		rules = append(rules, rule)
	}
	return rules.Merge(), nil
}

func (r registry) rule() (Rule, error) {
	rule := Rule{Source: cmp.Or(r.Prefix, r.Location), NeverContactSource: r.Blocked}
	if rule.Source == "" {
		return Rule{}, errors.New("no location: set it to the repository that is mirrored")
	}
	for _, mirror := range r.Mirrors {
		if mirror.Location == "" {
			return Rule{}, errors.New("a [[registry.mirror]] has no location: set it to the mirror's repository")
		}
		rule.Mirrors = append(rule.Mirrors, mirror.Location)
	}
	// A location unlike the prefix is pulled from in the prefix's place.
	if r.Location != "" && r.Location != rule.Source {
		if !r.Blocked {
			rule.Mirrors = append(rule.Mirrors, r.Location)
		}
		rule.NeverContactSource = true
	}
	return rule, nil
}
