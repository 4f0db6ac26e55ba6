package mirror

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/bareboot/bareboot/internal/util/hint"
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
	DigestOnly *bool      `toml:"mirror-by-digest-only"`
	Blocked    bool       `toml:"blocked,omitempty"`
	Insecure   bool       `toml:"insecure,omitempty"`
	Mirrors    []endpoint `toml:"mirror"`
}

type endpoint struct {
	Location string `toml:"location"`
	Insecure bool   `toml:"insecure,omitempty"`
	PullFrom string `toml:"pull-from-mirror,omitempty"`
}

// RegistriesConf returns the hosts' /etc/containers/registries.conf. The service
// reads the same file to give the cluster its mirrors, and looks only at location.
func (r Rules) RegistriesConf() []byte {
	var conf registriesConf
	for _, rule := range r.OnHosts() {
		entry := registry{Location: rule.Source, DigestOnly: new(true), Blocked: rule.NeverContactSource}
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

// Loss is a setting of a registries.conf that reaches neither the hosts nor the
// cluster, since the service passes on only mirrors for pulls by digest.
type Loss struct {
	Message, Remedy string
	// MayFail is set if the hosts may be unable to pull without the setting.
	MayFail bool
}

// ParseRegistriesConf reads the mirror rules of a registries.conf, and names its
// other settings. The caller adds the file's name to an error.
func ParseRegistriesConf(data []byte) (Rules, []Loss, error) {
	var conf registriesConf
	var losses []Loss
	err := toml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).DisallowUnknownFields().Decode(&conf)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, key := range unknown.Errors {
			line, _ := key.Position()
			message := fmt.Sprintf("line %d: %s is not passed on", line, strings.Join(key.Key(), "."))
			losses = append(losses, Loss{Message: message, Remedy: inImageConfig})
		}
	} else if err != nil {
		if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := decodeErr.Position()
			err = fmt.Errorf("line %d, column %d: %w", line, column, err)
		}
		return nil, nil, hint.Wrap(err, "write TOML as in containers-registries.conf(5)")
	}
	if len(conf.Version1) > 0 {
		return nil, nil, hint.New("[registries.*] tables belong to version 1 of the format", "write a [[registry]] table for each source")
	}
	if len(conf.SearchRegistries) > 0 {
		losses = append(losses, Loss{Message: "unqualified-search-registries is not passed on", Remedy: inImageConfig})
	}
	var rules Rules
	for i, entry := range conf.Registries {
		rule, err := entry.rule()
		if err != nil {
			return nil, nil, fmt.Errorf("[[registry]] number %d: %w", i+1, err)
		}
		lost := entry.losses(rule.Source)
		losses = append(losses, lost...)
		if len(rule.Mirrors) > 0 || len(lost) == 0 {
			rules = append(rules, rule)
		}
	}
	return rules.Merge(), losses, nil
}

const inImageConfig = "remove it, or set its counterpart in the cluster's image.config.openshift.io/cluster"

func (r registry) rule() (Rule, error) {
	rule := Rule{Source: cmp.Or(r.Prefix, r.Location), NeverContactSource: r.Blocked}
	if rule.Source == "" {
		return Rule{}, hint.New("no location", "set it to the repository that is mirrored")
	}
	for _, mirror := range r.Mirrors {
		switch {
		case mirror.Location == "":
			return Rule{}, hint.New("a [[registry.mirror]] has no location", "set it to the mirror's repository")
		case !slices.Contains([]string{"", "all", "digest-only", "tag-only"}, mirror.PullFrom):
			return Rule{}, hint.Errorf("invalid pull-from-mirror %q", mirror.PullFrom).WithHint("write all, digest-only or tag-only")
		case mirror.PullFrom != "tag-only":
			rule.Mirrors = append(rule.Mirrors, mirror.Location)
		}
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

func (r registry) losses(source string) []Loss {
	const forTags = "for pulls by tag, put an ImageTagMirrorSet in openshift/"
	var losses []Loss
	for _, each := range append([]endpoint{{Location: cmp.Or(r.Location, source), Insecure: r.Insecure}}, r.Mirrors...) {
		if each.Insecure {
			losses = append(losses, Loss{
				Message: fmt.Sprintf("insecure = true is not passed on, and the hosts verify the certificate of %s", each.Location),
				Remedy:  "serve it with TLS, and put its CA in ca-bundle.crt or additionalTrustBundle", MayFail: true,
			})
		}
		switch each.PullFrom {
		case "tag-only":
			losses = append(losses, Loss{Message: fmt.Sprintf("the tag-only mirror %s is left out", each.Location), Remedy: forTags})
		case "all":
			message := fmt.Sprintf("the mirror %s is used for pulls by digest only", each.Location)
			losses = append(losses, Loss{Message: message, Remedy: forTags})
		}
	}
	if r.DigestOnly != nil && !*r.DigestOnly && slices.ContainsFunc(r.Mirrors, func(m endpoint) bool { return m.PullFrom == "" }) {
		losses = append(losses, Loss{Message: fmt.Sprintf("the mirrors of %s are used for pulls by digest only", source), Remedy: forTags})
	}
	if r.Blocked && len(r.Mirrors) == 0 {
		losses = append(losses, Loss{Message: fmt.Sprintf("%s has no mirror, and is not blocked", source), Remedy: inImageConfig})
	}
	return losses
}
