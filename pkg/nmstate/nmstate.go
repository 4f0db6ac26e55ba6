// Package nmstate turns an NMState document into NetworkManager keyfiles, as
// `nmstatectl gc` does. It renders ethernet, bond, VLAN, Linux bridge, VRF,
// InfiniBand, dummy and loopback interfaces, with routes, rules and DNS.
//
// [Parse] never fails. [State.Problems] lists what is wrong with the document, and
// [State.Keyfiles] returns the profiles unless a problem is [Invalid] or [Unsupported].
// Its error is then that [Problem], which [errors.As] finds. The other methods describe
// the interfaces, routes and DNS servers. Nothing here reads or changes this machine's network.
//
// # Compatibility
//
// Exported names are kept in later releases. An unsupported setting may become
// supported, structs may gain fields, and the wording of messages may change.
package nmstate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

// Kind says what a Problem means for the keyfiles.
type Kind int

const (
	// Invalid is a setting that cannot work. There are no keyfiles.
	Invalid Kind = iota
	// Unsupported is a key or type that this package cannot render, though
	// nmstatectl may. There are no keyfiles.
	Unsupported
	// NoEffect is a setting that reaches no keyfile, here as in nmstate.
	NoEffect
	// Undeclared is a reference to an interface that the document lacks.
	Undeclared
)

// Problem is a finding at a path such as interfaces[0].vlan.id.
type Problem struct {
	Kind                  Kind
	Path, Message, Remedy string
	// Value is the name of the missing interface, for Undeclared.
	Value string
}

// Error returns "path: message; remedy".
func (p Problem) Error() string {
	return strings.TrimPrefix(fmt.Sprintf("%s: %s; %s", p.Path, p.Message, p.Remedy), ": ")
}

// Keyfile is one NetworkManager profile.
type Keyfile struct {
	// Name is a bare file name that ends in .nmconnection.
	Name string
	Data []byte
}

// Interface describes an interface that gets a profile.
type Interface struct {
	// Path is where the document declares it, or first names it as a port.
	Path       string
	Name, Type string
	// MAC is in lower case, or empty. MatchesByMAC is set when it finds the NIC;
	// otherwise the NIC is given that address.
	MAC          string
	MatchesByMAC bool
	// Addresses holds the static addresses in use, IPv4 first.
	Addresses          []Address
	Dynamic4, Dynamic6 bool
	// MTU is 0 unless the document sets one.
	MTU int
	// Parent names the interface that a VLAN is on.
	Parent string
	// Controller names the bond, bridge or VRF that this is a port of.
	Controller string
	// IsDown is set if the profile does not start at boot.
	IsDown bool
	// AutoGateway4 and AutoGateway6 are set if DHCP or a router may put a default route
	// in the main table, and AutoDNS if they may name DNS servers.
	AutoGateway4, AutoGateway6, AutoDNS bool
}

// Address is a static address with its prefix length.
type Address struct {
	Path   string
	Prefix netip.Prefix
}

// Route is a static route. Gateway is the zero value for one on the link.
type Route struct {
	Path        string
	Destination netip.Prefix
	Gateway     netip.Addr
	Interface   string
	Table       int
}

// State is a parsed NMState document.
type State struct {
	normalized             json.RawMessage
	keyfiles               []Keyfile
	interfaces             []Interface
	routes                 []Route
	servers, searchDomains []string
	problems               []Problem
}

// renderer has what only Parse needs, which is several times the size of its result.
type renderer struct {
	State
	doc      document
	profiles []*profile
	byName   map[string]*profile
}

// Parse reads a document in YAML or JSON. Problems lists all that is wrong with it.
func Parse(text []byte) *State {
	s := &renderer{byName: map[string]*profile{}}
	documents, problem := yamldoc.Parse(text)
	switch {
	case problem != nil:
		s.invalid("", problem.Message, problem.Remedy)
	case len(documents) != 1:
		s.invalid("", fmt.Sprintf("there are %d YAML documents", len(documents)), "use exactly one")
	default:
		s.decode(documents[0])
		s.render()
	}
	return s.result()
}

func (s *renderer) result() *State {
	state := s.State
	state.servers, state.searchDomains = s.doc.DNS.Config.Server, s.doc.DNS.Config.Search
	for _, p := range s.profiles {
		state.interfaces = append(state.interfaces, p.describe())
		state.keyfiles = append(state.keyfiles, Keyfile{Name: p.id() + ".nmconnection", Data: p.file.bytes()})
	}
	slices.SortFunc(state.keyfiles, func(a, b Keyfile) int { return strings.Compare(a.Name, b.Name) })
	return &state
}

var macField = regexp.MustCompile(`"mac-address":"[^"\\]*"`)

func (s *renderer) decode(source *yamldoc.Document) {
	normalized, problems := source.Decode(&s.doc)
	s.normalized = macField.ReplaceAllFunc(normalized, func(field []byte) []byte {
		return fmt.Appendf(nil, `"mac-address":"%s"`, macaddr.Normalize(strings.Split(string(field), `"`)[3]))
	})
	for _, p := range problems {
		switch {
		case strings.HasSuffix(p.Path, ".slaves"):
			s.invalid(p.Path, "nmstate no longer supports this key", `rename it to "port"`)
		case p.Kind == yamldoc.UnknownKey:
			s.report(Unsupported, p.Path, "bareboot does not know this key", p.Remedy)
		default:
			s.invalid(p.Path, p.Message, p.Remedy)
		}
	}
}

func (s *renderer) render() {
	s.checkTags(&s.doc, "")
	s.declareProfiles()
	s.attachPorts()
	for _, p := range s.profiles {
		s.renderLink(p)
		s.renderIP(p)
	}
	s.renderRoutes()
	s.renderRules()
	s.renderDNS()
	for _, p := range s.profiles {
		p.finishIP()
	}
	if len(s.profiles) == 0 && len(s.problems) == 0 {
		s.invalid("interfaces", "no interface gets a profile", "declare one, or remove the whole document to use DHCP")
	}
}

// Problems returns the findings.
func (s *State) Problems() []Problem { return slices.Clone(s.problems) }

// JSON returns the document with keys, numbers, booleans and MACs in their plain forms.
func (s *State) JSON() []byte { return slices.Clone(s.normalized) }

// Keyfiles returns the profiles, sorted by name. The error is the first Problem
// that is Invalid or Unsupported.
func (s *State) Keyfiles() ([]Keyfile, error) {
	for _, problem := range s.problems {
		if problem.Kind == Invalid || problem.Kind == Unsupported {
			return nil, problem
		}
	}
	files := slices.Clone(s.keyfiles)
	for i := range files {
		files[i].Data = slices.Clone(files[i].Data)
	}
	return files, nil
}

// Interfaces returns the interfaces in the document's order.
func (s *State) Interfaces() []Interface {
	interfaces := slices.Clone(s.interfaces)
	for i := range interfaces {
		interfaces[i].Addresses = slices.Clone(interfaces[i].Addresses)
	}
	return interfaces
}

func (p *profile) describe() Interface {
	return Interface{
		Path: p.path, Name: p.Name, Type: p.Type,
		MAC: p.MACAddress, MatchesByMAC: p.Identifier == byMAC,
		Addresses: slices.Concat(p.addresses[ipv4], p.addresses[ipv6]),
		Dynamic4:  p.isDynamic(ipv4), Dynamic6: p.isDynamic(ipv6),
		MTU: *cmp.Or(p.MTU, new(0)), Parent: cmp.Or(p.VLAN, &vlan{}).BaseIface,
		Controller: cmp.Or(p.controller, &profile{}).Name, IsDown: p.State == "down",
		AutoGateway4: p.takesGateway(ipv4), AutoGateway6: p.takesGateway(ipv6),
		AutoDNS: p.takesDNS(ipv4) || p.takesDNS(ipv6),
	}
}

// Routes returns the static routes.
func (s *State) Routes() []Route { return slices.Clone(s.routes) }

// DNSServers returns the static name servers, as they were written.
func (s *State) DNSServers() []string { return slices.Clone(s.servers) }

// SearchDomains returns the static search domains.
func (s *State) SearchDomains() []string { return slices.Clone(s.searchDomains) }

func (s *renderer) report(kind Kind, path, message, remedy string) {
	s.problems = append(s.problems, Problem{Kind: kind, Path: path, Message: message, Remedy: remedy})
}

func (s *renderer) invalid(path, message, remedy string) { s.report(Invalid, path, message, remedy) }
