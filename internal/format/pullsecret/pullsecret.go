// Package pullsecret reads registry credentials in the format of
// containers-auth.json(5). None of its errors quotes the secret.
package pullsecret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Secret holds credentials by registry, or by a namespace of one.
type Secret map[string]Entry

// Entry is the credentials for one registry.
type Entry struct {
	Auth       string `json:"auth"`
	CredsStore string `json:"credsStore"`
}

var (
	lineBreak = regexp.MustCompile(`\s*\n\s*`)
	spaced    = regexp.MustCompile(`"auth"\s*:\s*"[^"]*"|"[^"]*"\s*:\s*\{`)
	spaces    = regexp.MustCompile(`\s+`)
)

// Normalize returns the JSON with sorted keys and an indent of two, without the
// breaks and spaces that wrapping leaves in its keys and tokens. Text that is
// not JSON comes back unchanged.
func Normalize(text string) string {
	joined := lineBreak.ReplaceAllString(text, "")
	joined = spaced.ReplaceAllStringFunc(joined, func(match string) string { return spaces.ReplaceAllString(match, "") })
	var parsed any
	if json.Unmarshal([]byte(joined), &parsed) != nil {
		return text
	}
	normalized, _ := json.MarshalIndent(parsed, "", "  ") // it was JSON a moment ago
	return string(normalized)
}

// Parse reads a pull secret.
func Parse(text string) (Secret, error) {
	var file struct {
		Auths Secret `json:"auths"`
	}
	err := json.Unmarshal([]byte(text), &file)
	syntaxErr, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("the pull secret is missing")
	case isSyntax && strings.ContainsAny(text, "“”"):
		return nil, errors.New("the pull secret has curly quotes, which JSON does not support")
	case isSyntax:
		return nil, fmt.Errorf("the pull secret is not JSON, at character %d of %d", syntaxErr.Offset, len(text))
	case err != nil || len(file.Auths) == 0:
		return nil, errors.New(`the pull secret has no registries under "auths"`)
	}
	return file.Auths, nil
}

// For returns the entry that podman uses for a registry or repository: the most
// specific one, or else one whose key is a URL on that registry.
func (s Secret) For(repository string) (Entry, bool) {
	for name := repository; name != ""; name = name[:max(strings.LastIndex(name, "/"), 0)] {
		if entry, ok := s[name]; ok {
			return entry, true
		}
	}
	registry, _, _ := strings.Cut(repository, "/")
	for _, key := range slices.Sorted(maps.Keys(s)) {
		host := key
		if scheme, rest, _ := strings.Cut(key, "://"); scheme == "http" || scheme == "https" {
			host, _, _ = strings.Cut(rest, "/")
		}
		if host == registry || isDockerHub(host) && isDockerHub(registry) {
			return s[key], true
		}
	}
	return Entry{}, false
}

func isDockerHub(host string) bool {
	return host == "docker.io" || host == "index.docker.io" || host == "registry-1.docker.io"
}

// Login decodes the entry. It is not ok unless auth is the base64 of user:password.
func (e Entry) Login() (user, password string, ok bool) {
	decoded, err := base64.StdEncoding.DecodeString(e.Auth)
	user, password, ok = strings.Cut(string(decoded), ":")
	return user, password, ok && err == nil
}

// AnonymousRegistry has the one entry of a pull secret that stands in for none.
const AnonymousRegistry = "anonymous.invalid"

// Of returns a pull secret with one entry.
func Of(registry, user, password string) string {
	auth := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	text, _ := json.Marshal(map[string]any{"auths": map[string]any{registry: map[string]string{"auth": auth}}})
	return string(text)
}

// Merge returns the entries of two pull secrets, normalized. The second wins for a registry that both have.
// If the first is invalid it comes back unchanged, so that validation reports it.
func Merge(first, second string) string {
	var merged struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	if json.Unmarshal([]byte(cmp.Or(first, "{}")), &merged) != nil || json.Unmarshal([]byte(second), &merged) != nil {
		return first
	}
	if len(merged.Auths) > 1 {
		delete(merged.Auths, AnonymousRegistry)
	}
	text, _ := json.Marshal(merged) // it was JSON a moment ago
	return Normalize(string(text))
}
