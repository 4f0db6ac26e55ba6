package dnsserver

import (
	"net/netip"
	"strings"

	"github.com/miekg/dns"

	"github.com/bareboot/bareboot/internal/render/sitefiles"
)

// ttl is short, so that a corrected address soon reaches the hosts.
const ttl = 60

// zone answers for a cluster's domain, for its hosts' names elsewhere, and for their reverse names.
type zone struct {
	origin string
	// records has every name that exists, even one that only has names below it.
	records map[string][]dns.RR
	// elsewhere has the names whose addresses the files do not give.
	elsewhere map[string]bool
}

func newZone(domain string, records []sitefiles.Record) *zone {
	z := &zone{origin: dns.CanonicalName(domain), records: map[string][]dns.RR{}, elsewhere: map[string]bool{}}
	z.add(z.authority())
	for _, record := range records {
		name := dns.CanonicalName(record.Name)
		z.elsewhere[name] = len(record.Addresses) == 0
		for _, address := range record.Addresses {
			z.add(addressRecord(name, address))
			if reverse, _ := dns.ReverseAddr(address.String()); record.HasReverse && z.records[reverse] == nil {
				z.add(&dns.PTR{Hdr: header(reverse, dns.TypePTR), Ptr: name})
			}
		}
	}
	return z
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

func addressRecord(name string, address netip.Addr) dns.RR {
	if address.Is4() {
		return &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()}
	}
	return &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()}
}

func (z *zone) authority() dns.RR {
	return &dns.SOA{
		Hdr: header(z.origin, dns.TypeSOA), Ns: "localhost.", Mbox: "hostmaster." + z.origin,
		Serial: 1, Refresh: 3600, Retry: 600, Expire: 604800, Minttl: ttl,
	}
}

func (z *zone) add(record dns.RR) {
	name := record.Header().Name
	z.records[name] = append(z.records[name], record)
	for name = parent(name); dns.IsSubDomain(z.origin, name); name = parent(name) {
		if _, exists := z.records[name]; !exists {
			z.records[name] = nil
		}
	}
}

func parent(name string) string {
	next, isLast := dns.NextLabel(name, 0)
	if isLast {
		return "."
	}
	return name[next:]
}

// find returns the name itself, or the wildcard that stands for it. It may be in neither records nor elsewhere.
func (z *zone) find(name string) string {
	if _, exists := z.records[name]; exists || z.elsewhere[name] {
		return name
	}
	for above := parent(name); dns.IsSubDomain(z.origin, above); above = parent(above) {
		if _, exists := z.records[above]; exists || z.elsewhere["*."+above] {
			return "*." + above
		}
	}
	return name
}

// answer fills in a reply, unless the name is another server's.
func (z *zone) answer(reply *dns.Msg, question dns.Question) bool {
	name := z.find(strings.ToLower(question.Name))
	records, exists := z.records[name]
	isInside := dns.IsSubDomain(z.origin, name)
	if !exists && (z.elsewhere[name] || !isInside) {
		return false
	}
	reply.Authoritative = true
	for _, record := range records {
		if record.Header().Rrtype == question.Qtype || question.Qtype == dns.TypeANY {
			record = dns.Copy(record)
			record.Header().Name = question.Name
			reply.Answer = append(reply.Answer, record)
		}
	}
	if !exists {
		reply.Rcode = dns.RcodeNameError
	}
	if len(reply.Answer) == 0 && isInside {
		reply.Ns = []dns.RR{z.authority()}
	}
	return true
}
