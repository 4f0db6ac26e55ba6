package bmcrecord

import (
	"cmp"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bareboot/bareboot/internal/util/lazy"
)

var (
	// commonValue tells nothing of a site, and may mean something to a client: zeros, for one, say that there is no MAC.
	commonValue = lazy.Regexp(`(?i)^\s*([0:.-]*|[f:-]*|n/?a|none|null|unknown|not ?(specified|available|applicable)|` +
		`default string|to be filled by o\.e\.m\.|(en|dis)abled|true|false|on|off|ok|<masked>|` +
		`https?|nfs|cifs|iso|localhost|redfish|bmc|idrac|ilo)\s*$`)
	wholeHexID = lazy.Regexp(`(?i)^(` + hexID + `)$`)
	// part is what gets one pseudonym, so that a host's name and a file's keep theirs in a URL.
	part = longest(hexID + "|" + ipv4 + "|" + ipv6 + `|[^\s./:@]+`)
	// urlSecret matches the credentials and the query of a URL.
	urlSecret = regexp.MustCompile(`(://)\S*(@)|(\?)\S+`)
	// marker says what kind of value follows: a weak ETag, or hex digits.
	marker = regexp.MustCompile(`^(W/|0x)`)
)

// pseudonyms replaces the values of one recording. A pseudonym is drawn when its value is first met, and takes
// only its shape from it, so that no guess of the value can be checked against it.
type pseudonyms struct {
	secrets []string
	// known has the identifiers in lower case, and lengths their lengths.
	known   map[string]bool
	lengths map[int]bool

	random    *rand.Rand
	drawn     map[string][]rune
	addresses map[netip.Addr]netip.Addr
	// last is the last address that was given out, for IPv4 and for IPv6.
	last map[bool]netip.Addr
}

func newPseudonyms(secrets []string) *pseudonyms {
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return secret == "" })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return &pseudonyms{
		secrets: secrets, known: map[string]bool{}, lengths: map[int]bool{},
		random: rand.New(rand.NewPCG(1, 1)), drawn: map[string][]rune{}, addresses: map[netip.Addr]netip.Addr{},
		last: map[bool]netip.Addr{true: netip.MustParseAddr("198.18.0.0"), false: netip.MustParseAddr("2001:db8::")},
	}
}

// of replaces all of a text but its punctuation.
func (p *pseudonyms) of(text string) string {
	if commonValue().MatchString(text) {
		return text
	}
	text = urlSecret.ReplaceAllString(p.mask(text, isDistinctiveSecret), "${1}${3}"+Masked+"${2}")
	kind := marker.FindString(text)
	return kind + part().ReplaceAllStringFunc(text[len(kind):], p.ofPart)
}

func (p *pseudonyms) ofPart(text string) string {
	if commonValue().MatchString(text) {
		return text
	}
	// An EUI with colons is also a valid IPv6 address.
	if address, err := netip.ParseAddr(text); err == nil && !wholeHexID().MatchString(text) {
		if !p.addresses[address].IsValid() {
			p.last[address.Is4()] = p.last[address.Is4()].Next()
			p.addresses[address] = p.last[address.Is4()]
		}
		return p.addresses[address].String()
	}
	// Spellings that differ in case or punctuation are one value.
	value := strings.Map(func(r rune) rune {
		if isPunctuation(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
	if p.drawn[value] == nil {
		p.drawn[value] = p.draw(value)
	}
	rest, hasUpper := p.drawn[value], text != strings.ToLower(text)
	return strings.Map(func(r rune) rune {
		if isPunctuation(r) {
			return r
		}
		next := rest[0]
		if rest = rest[1:]; hasUpper && !unicode.IsLower(r) {
			return unicode.ToUpper(next)
		}
		return next
	}, text)
}

func isPunctuation(r rune) bool {
	return r <= unicode.MaxASCII && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

func (p *pseudonyms) draw(value string) (drawn []rune) {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	isHex := wholeHexID().MatchString(value) && strings.Trim(value, digits) != ""
	for _, r := range value {
		alphabet := letters
		if isHex {
			alphabet = digits + letters[:6]
		} else if strings.ContainsRune(digits, r) {
			alphabet = digits
		}
		drawn = append(drawn, rune(alphabet[p.random.IntN(len(alphabet))]))
	}
	// The first digit of a WWN says what kind it is.
	if wholeHexID().MatchString(value) && (len(value) == 16 || len(value) == 32) {
		drawn[0] = rune(value[0])
	}
	return drawn
}
