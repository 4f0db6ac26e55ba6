package bmcrecord

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

const (
	// hexID matches a UUID, and a MAC or a WWN in any spelling.
	hexID  = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{2}([:-][0-9a-f]{2}){5,}|([0-9a-f]{4}\.){2}[0-9a-f]{4}|[0-9a-f]{12,}`
	ipv4   = `\d{1,3}(\.\d{1,3}){3}`
	ipv6   = `([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}|([0-9a-f]{1,4}:)+(:[0-9a-f]{1,4})+`
	anyURL = `[a-z]+://[^\s"']+`
	// domainName matches a mail address and a domain name, but not an id such as Base.1.0.GeneralError.
	domainName = `[\w.+-]+@[\w.-]+|(?-i:\b([a-z0-9-]+\.)+[a-z]{2,}\b)`
	// maxLength is that of a domain name.
	maxLength = 253
)

// What gives an identifier away differs by the kind of text: a firmware's version looks like an IP address.
var (
	inVersion = longest(hexID + "|" + anyURL)
	inTerm    = longest(hexID + "|" + ipv4 + "|" + ipv6 + "|" + anyURL)
	inLink    = longest(hexID + "|" + ipv4 + "|" + ipv6)
	inMessage = longest(hexID + "|" + ipv4 + "|" + ipv6 + "|" + anyURL + "|" + domainName)

	sessionID = regexp.MustCompile(`(?i)(/sessions/)[^/\s"']+`)
	origin    = regexp.MustCompile(`^https?://[^/]*`)
	pageQuery = regexp.MustCompile(`^(\$\w+=\d{1,6}&?)*$`)
)

func longest(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		compiled := regexp.MustCompile("(?i)" + pattern)
		compiled.Longest()
		return compiled
	})
}

// learn has a value replaced wherever it occurs, and so the host and the domain of a name.
func (p *pseudonyms) learn(value string) {
	value = lowerASCII(strings.TrimSpace(value))
	if _, err := netip.ParseAddr(value); err == nil {
		return // found by its look
	}
	host, domain, _ := strings.Cut(value, ".")
	for _, each := range []string{value, host, domain} {
		isSmallNumber := len(each) < 5 && strings.Trim(each, "0123456789") == ""
		isCommon := commonValue().MatchString(each) || commonValue().MatchString(value)
		if len(each) >= 3 && len(each) <= maxLength && !isSmallNumber && !isCommon {
			p.known[each], p.lengths[len(each)] = true, true
		}
	}
}

// isDistinctive is false for a name such as "root" or "r750", which is also a part of words and of models.
func isDistinctive(value string) bool {
	return len(value) >= 7 && strings.ContainsAny(value, "0123456789")
}

func (p *pseudonyms) term(text string, look *regexp.Regexp) string {
	return p.within(p.mask(text, isDistinctiveSecret), look, false)
}

func (p *pseudonyms) message(text string) string {
	return p.within(p.mask(text, func(string) bool { return true }), inMessage(), true)
}

func (p *pseudonyms) link(text string) string {
	host := origin.FindString(text)
	path, query, hasQuery := strings.Cut(p.mask(text[len(host):], isDistinctiveSecret), "?")
	if !pageQuery.MatchString(query) {
		query = p.of(query)
	}
	if hasQuery {
		query = "?" + query
	}
	return p.of(host) + p.path(path) + query
}

// path also replaces what is in escaped form.
func (p *pseudonyms) path(path string) string {
	plain, err := url.PathUnescape(path)
	if err != nil || plain == path {
		return p.within(path, inLink(), true)
	}
	if replaced := p.within(plain, inLink(), true); replaced != plain {
		return (&url.URL{Path: replaced}).EscapedPath()
	}
	return path
}

// isDistinctiveSecret is false for a password such as "Dell" or "1", whose mask would break the terms and links that have it by chance.
func isDistinctiveSecret(secret string) bool {
	return len(secret) >= 16 || len(secret) >= 6 && strings.ContainsFunc(secret, func(r rune) bool { return r > 'z' || !isLetter(byte(r)) })
}

func (p *pseudonyms) mask(text string, applies func(secret string) bool) string {
	for _, secret := range p.secrets {
		if applies(secret) {
			text = strings.ReplaceAll(text, secret, Masked)
		}
	}
	return sessionID.ReplaceAllString(text, "${1}"+Masked)
}

// within replaces what has a look, and the values that were learnt. One that is not distinctive counts only as a whole word.
func (p *pseudonyms) within(text string, look *regexp.Regexp, withWords bool) string {
	ends := make([]int, len(text))
	for _, match := range look.FindAllStringIndex(text, -1) {
		ends[match[0]] = match[1]
	}
	lower := " " + lowerASCII(text) + " "
	for length := range p.lengths {
		for i := 0; i+length <= len(text); i++ {
			value := lower[i+1 : i+1+length]
			if p.known[value] && (isDistinctive(value) || withWords && !isLetter(lower[i]) && !isLetter(lower[i+1+length])) {
				ends[i] = max(ends[i], i+length)
			}
		}
	}
	var result strings.Builder
	for start := 0; start < len(text); {
		if ends[start] == 0 {
			result.WriteByte(text[start])
			start++
			continue
		}
		end := ends[start]
		for i := start; i < end; i++ { // finds may overlap
			end = max(end, ends[i])
		}
		result.WriteString(p.of(text[start:end]))
		start = end
	}
	return result.String()
}

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if isLetter(c) {
			lower[i] = c | 0x20
		}
	}
	return string(lower)
}
