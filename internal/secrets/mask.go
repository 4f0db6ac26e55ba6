package secrets

import (
	"regexp"
	"strings"
)

const masked = "<masked>"

// lookalikes match secrets that no list has. Their groups are the text around the secret.
var lookalikes = []*regexp.Regexp{
	regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)()`),
	regexp.MustCompile(`()eyJ[\w-]+\.[\w-]+\.[\w-]+()`),
	regexp.MustCompile(`(://[^/:@\s]+:)[^/\s]+(@)`),
	regexp.MustCompile(`(?i)((?:auth|password|token|pull_secret)\\*": ?\\*")[^"\\]+()`),
	regexp.MustCompile(`(?im)^([ -]*[\w-]*(?:password|psk|token) ?[=:] ?).+()`),
}

// Masker returns a function that hides the known secrets by their text, and any others by their look.
func Masker(known []string) func(string) string {
	var pairs []string
	for _, secret := range known {
		pairs = append(pairs, secret, masked)
	}
	replacer := strings.NewReplacer(pairs...)
	return func(text string) string {
		for _, pattern := range lookalikes {
			text = pattern.ReplaceAllString(text, "${1}"+masked+"${2}")
		}
		return replacer.Replace(text)
	}
}
