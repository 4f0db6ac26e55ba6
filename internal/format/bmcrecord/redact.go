package bmcrecord

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/lazy"
)

// Masked takes the place of a secret.
const Masked = "<masked>"

// A string is kept only under a key that is listed here, since vendors invent keys for what identifies a site.
var (
	secretKey = regexp.MustCompile(`(?i)passw|phrase|secret|token|community|communities|key|cert|credential|sessionid`)
	// termKey holds words of the standard or the vendor.
	termKey = lazy.Regexp(`(?i)(types?|state|status|health|rollup|mode|model|manufacturer|vendor|product|protocols?|method|format|` +
		`enabled|overridetarget|allowablevalues|architecture|instructionset|discovery|datetime|severity|connectedvia|bootdevice|` +
		`bootonce|attached)$`)
	// versionKey holds a term that may look like an IP address.
	versionKey = regexp.MustCompile(`(?i)(version|revision|messageid)$|^code$`)
	// linkKey and messageKey hold text that is kept but for the identifiers in it.
	linkKey    = regexp.MustCompile(`^(Id|ID|target)$|@odata\.(id|nextLink)$|@Redfish\.ActionInfo$`)
	messageKey = regexp.MustCompile(`(?i)^(message|resolution)$`)
	// identifierKey holds a value that is also looked for in all text that is kept.
	identifierKey = lazy.Regexp(`(?i)serial|sku|(service|asset)tag|[ug]uid|ww[np]|durablename|(host|server|common|user).?name|` +
		`fqdn|domain|dns|nodeid|servicecode|ppid|[in]qn|initiator`)
	// placeKey holds a number that tells of the site.
	placeKey = regexp.MustCompile(`(?i)latitude|longitude|altitude|vlan|postal|housenumber|phone`)
	// bootAttribute picks from the thousands of an iDRAC's settings.
	bootAttribute = regexp.MustCompile(`^(ServerBoot|VirtualMedia)\.`)
	linkValue     = regexp.MustCompile(`^(https?://[^/]*)?/redfish/`)
)

// Redacted returns the recording without secrets, and with pseudonyms for what identifies a site.
// The names and the secrets are those that the caller knows of. The rest are found by their keys and their look.
func (r Recording) Redacted(names, secrets []string) Recording {
	p := newPseudonyms(secrets)
	for _, name := range names {
		p.learn(name)
	}
	for _, reply := range r.Replies {
		p.learnFrom("", reply.Body)
	}
	r.System = p.link(r.System)
	r.Problems = slices.Clone(r.Problems)
	for i, problem := range r.Problems {
		r.Problems[i] = p.message(problem)
	}
	r.Replies = append([]Reply{}, r.Replies...)
	for i, reply := range r.Replies {
		header := map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(reply.Header)) {
			header[name] = p.header(name, reply.Header[name])
		}
		reply.Path, reply.Header, reply.Body, reply.Text = p.link(reply.Path), header, p.value("", reply.Body, 0), p.of(reply.Text)
		r.Replies[i] = reply
	}
	return r
}

// AddProblem leaves out the error's hint, and the names in a certificate, which no reply teaches.
func (r *Recording) AddProblem(err error) {
	message, _ := hint.Split(err)
	if before, _, found := strings.Cut(message, "certificate is valid for "); found {
		message = before + "certificate is valid for other names"
	}
	r.Problems = append(r.Problems, message)
}

func (p *pseudonyms) learnFrom(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			p.learnFrom(key, child)
		}
	case []any:
		for _, child := range value {
			p.learnFrom(key, child)
		}
	case string:
		if identifierKey().MatchString(key) && !termKey().MatchString(key) && !linkValue.MatchString(value) {
			p.learn(value)
		}
	}
}

func (p *pseudonyms) value(key string, value any, depth int) any {
	const maxDepth = 24 // each level indents all below it
	if depth > maxDepth {
		return Masked
	}
	switch value := value.(type) {
	case map[string]any:
		object := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			text, isText := value[name].(string)
			switch {
			case key == "Attributes" && !bootAttribute.MatchString(name):
			case name == "Name" && isText && hasVendorsName(value):
				object[name] = p.term(text, inTerm())
			default:
				object[p.term(name, inTerm())] = p.value(name, value[name], depth+1)
			}
		}
		return object
	case []any:
		list := []any{}
		for _, child := range value {
			list = append(list, p.value(key, child, depth+1))
		}
		return list
	case string:
		return p.text(key, value)
	case json.Number:
		if secretKey.MatchString(key) || identifierKey().MatchString(key) || placeKey.MatchString(key) {
			return json.Number("0")
		}
	}
	return value
}

// hasVendorsName is true of a storage controller and of an action's parameter. A volume or a system may be named by its owner.
func hasVendorsName(object map[string]any) bool {
	return slices.ContainsFunc([]string{"Drives", "Volumes", "StorageControllers", "DataType", "AllowableValues"}, func(key string) bool {
		return object[key] != nil
	})
}

func (p *pseudonyms) text(key, text string) string {
	switch {
	case text == "":
		return ""
	case secretKey.MatchString(key):
		return Masked
	case linkKey.MatchString(key) || linkValue.MatchString(text):
		return p.link(text)
	case messageKey.MatchString(key):
		return p.message(text)
	case versionKey.MatchString(key):
		return p.term(text, inVersion())
	case termKey().MatchString(key) && !strings.HasPrefix(key, "Uefi"): // a UEFI path has MACs, and the ids of disks
		return p.term(text, inTerm())
	}
	return p.of(text)
}

func (p *pseudonyms) header(name, text string) string {
	switch name {
	case "Location":
		return p.link(text)
	case "Allow", "Retry-After", "Server":
		return p.message(text)
	}
	return p.text(name, text)
}
