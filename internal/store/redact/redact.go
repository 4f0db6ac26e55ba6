// Package redact finds the secrets of a cluster, so that reports can mask them.
package redact

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
)

var secretKey = regexp.MustCompile(`(?i)^(auth|psk|mka-cak)$|password$|token$`)

// Of returns the secrets in the manifests and in other values that are JSON, the longest first.
// Each is one line, and comes also as JSON quotes it.
func Of(set *ztp.Set, others ...any) []string {
	var found []string
	walk("", decoded(append(others, set.AgentClusterInstall, set.InfraEnv, set.Secret, set.NMStateConfigs)), &found)
	return spellings(found)
}

func spellings(found []string) []string {
	var lines []string
	for _, secret := range found {
		lines = append(lines, strings.Split(secret, "\n")...)
		lines = append(lines, quoted(secret), quoted(quoted(secret)))
	}
	// A very short one would mask ordinary words. Its key gives it away.
	lines = slices.DeleteFunc(lines, func(line string) bool { return len(line) < 4 })
	slices.SortFunc(lines, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(lines)
}

func decoded(value any) (result any) {
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &result)
	return result
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded[1 : len(encoded)-1])
}

func walk(key string, value any, found *[]string) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			walk(key, child, found)
		}
	case []any:
		for _, child := range value {
			walk(key, child, found)
		}
	case float64:
		if secretKey.MatchString(key) {
			*found = append(*found, strconv.FormatFloat(value, 'f', -1, 64))
		}
	case string:
		var nested map[string]any
		if secretKey.MatchString(key) {
			*found = append(*found, value)
			if _, password, ok := (pullsecret.Entry{Auth: value}).Login(); ok && strings.EqualFold(key, "auth") {
				*found = append(*found, password)
			}
		} else if json.Unmarshal([]byte(value), &nested) == nil {
			walk(key, nested, found)
		} else if address, err := url.Parse(value); err == nil && address.User != nil {
			password, _ := address.User.Password()
			_, written, _ := strings.Cut(address.User.String(), ":")
			*found = append(*found, password, written)
		}
	}
}
