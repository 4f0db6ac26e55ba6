package redact

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

const masked = "<masked>"

// secretPatterns match secrets that no list has. Their groups are the text around the secret.
var secretPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)()`),
	regexp.MustCompile(`()eyJ[\w-]+\.[\w-]+\.[\w-]+()`),
	// A server's error may quote the Authorization header. The lengths spare a challenge's realm=, and sentences.
	regexp.MustCompile(`(\bBearer )[\w.~+/-]{16,}=*()`),
	regexp.MustCompile(`(\bBasic )(?:[A-Za-z0-9+/]{16,}=*|[A-Za-z0-9+/]{6,}=+)()`),
	regexp.MustCompile(`(://[^/:@\s]+:)[^/\s]+(@)`),
	regexp.MustCompile(`(?i)((?:auth|password|token|pull_secret)\\*": ?\\*")[^"\\]+()`),
	regexp.MustCompile(`(?im)^([ -]*[\w-]*(?:password|psk|token) ?[=:] ?).+()`),
}

// ByLook hides what looks like a secret, such as a URL's password, a token or a private key.
func ByLook(text string) string {
	for _, pattern := range secretPatterns {
		text = pattern.ReplaceAllString(text, "${1}"+masked+"${2}")
	}
	return text
}

// Masker returns a function that hides the known secrets by their text, and any others by their pattern.
func Masker(known []string) func(string) string {
	var pairs []string
	for _, secret := range known {
		pairs = append(pairs, secret, masked)
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string { return replacer.Replace(ByLook(text)) }
}

var plainWord = regexp.MustCompile(`^([a-z]{1,15}|[A-Z][a-z]{1,14}|[A-Z]{1,15}|[0-9]{1,5})$`)

// WithoutWords leaves out secrets such as "admin" or "1234". To mask those in
// a sentence or an address would garble it, and give the secret away.
func WithoutWords(known []string) []string {
	return slices.DeleteFunc(slices.Clone(known), plainWord.MatchString)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// InJSON masks each string of a document by itself, so that the result is still JSON.
func InJSON(document []byte, mask func(string) string) []byte {
	return jsonString.ReplaceAllFunc(document, func(literal []byte) []byte {
		var text string
		if json.Unmarshal(literal, &text) != nil {
			return literal
		}
		if hidden := mask(text); hidden != text {
			literal, _ = json.Marshal(hidden)
		}
		return literal
	})
}
