package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// The ways in which a DNS server gives no answer at all.
var (
	errSilent = errors.New("the server does not answer this machine")
	errClosed = fmt.Errorf("%w: the connection is refused", errSilent)
)

func (s *checker) checkDNS(ctx context.Context) (checks []status.Check) {
	var needs []need
	usesDHCP := len(s.Hosts) == 0
	for _, host := range s.Hosts {
		usesDHCP = usesDHCP || len(host.Network.DNSServers()) == 0
		needs = append(needs, need{host: host.Label(), choices: host.Network.DNSServers(), hasOtherWay: isDynamic(host.Network)})
	}
	checks = checkNeeds(needs, workflow.CheckDNS, "DNS server", func(resolver string) ([]status.Check, string) { return s.askResolver(ctx, resolver) })
	if !usesDHCP {
		return checks
	}
	return append(checks, subject{workflow.CheckDNS, "resolvers from DHCP"}.is(status.NotChecked,
		"the config does not name every host's DNS server", "check api, api-int and *.apps on the one that DHCP gives")...)
}

// record is a name under the cluster's domain, and what it must lead to.
type record struct {
	shown, name string
	judge       func(subject, []string) []status.Check
}

func (s *checker) records() []record {
	var records []record
	for _, needed := range s.Cluster.DNSRecords() {
		// The service asks for the console's name.
		records = append(records, record{needed.Name, strings.Replace(needed.Name, "*", "console-openshift-console", 1), leadsTo(needed)})
	}
	return append(records, record{"no wildcard *", "validatenowildcarddns", isAbsent})
}

// askResolver also returns the proof, if there is one, that the server is absent.
func (s *checker) askResolver(ctx context.Context, resolver string) (checks []status.Check, absence string) {
	domain := s.Cluster.Domain()
	records := s.records()
	found, errs := make([][]status.Check, len(records)), make([]error, len(records))
	var group sync.WaitGroup
	for i, each := range records {
		group.Go(func() {
			about := subject{workflow.CheckDNS, fmt.Sprintf("%s.%s on %s", each.shown, domain, resolver)}
			addresses, err := s.network.lookUp(ctx, resolver, each.name+"."+domain)
			errs[i] = err
			if err != nil {
				found[i] = about.is(status.NotChecked, err.Error(), "ask that server from the hosts' network")
				return
			}
			found[i] = each.judge(about, addresses)
		})
	}
	group.Wait()
	checks = slices.Concat(found...)
	if slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, errSilent) }) {
		return checks, ""
	}
	address, _ := netip.ParseAddr(resolver)
	link := s.network.linkTo(address)
	switch {
	case link.name == "" || s.isOfTheCluster(address):
		return checks, ""
	case errors.Is(errors.Join(errs...), errClosed):
		return checks, "nothing listens on its port 53"
	case s.network.neighbour(ctx, address) == absent:
		return checks, link.absence()
	}
	return checks, ""
}

func leadsTo(needed site.DNSRecord) func(subject, []string) []status.Check {
	var vips []string
	for _, vip := range needed.Addresses {
		vips = append(vips, vip.String())
	}
	target := cmp.Or(strings.Join(vips, " and "), "the address of "+needed.Service)
	isVIP := func(address string) bool { return slices.Contains(vips, address) }
	return func(about subject, addresses []string) []status.Check {
		found := "it is " + strings.Join(addresses, ", ")
		switch {
		case len(addresses) == 0 && needed.IsOptional:
			return about.passed("there is no record, and a cluster with VIPs needs none")
		case len(addresses) == 0:
			return about.is(status.CheckFailed, "there is no such record",
				"add one for "+target+"; `bareboot agent create site-files` writes the zone")
		case len(vips) > 0 && !slices.ContainsFunc(addresses, isVIP):
			return about.is(status.CheckFailed, found, "point it to "+target)
		}
		return about.passed(found)
	}
}

func isAbsent(about subject, addresses []string) []status.Check {
	if len(addresses) > 0 {
		return about.is(status.CheckFailed, "a wildcard answers with "+strings.Join(addresses, ", "), "remove it: the service refuses one directly under the cluster's domain")
	}
	return about.passed("there is none")
}

// lookUp asks one server alone: Go's resolver would also read this machine's hosts file.
func (ownNetwork) lookUp(ctx context.Context, resolver, name string) (addresses []string, err error) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		question := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind).SetEdns0(4096, false)
		answer, _, err := (&dns.Client{Timeout: 3 * time.Second}).ExchangeContext(ctx, question, net.JoinHostPort(resolver, "53"))
		switch {
		case len(addresses) > 0 && (err != nil || answer.Rcode != dns.RcodeSuccess): // some servers fail the second kind
			return addresses, nil
		case err != nil && isRefused(err):
			return nil, errClosed
		case err != nil:
			_, cause := netcause.Of(err)
			return nil, fmt.Errorf("%w: %s", errSilent, cause)
		case answer.Rcode != dns.RcodeSuccess && answer.Rcode != dns.RcodeNameError:
			return nil, fmt.Errorf("the server answers this machine with %s", dns.RcodeToString[answer.Rcode])
		}
		for _, record := range answer.Answer {
			if record.Header().Rrtype == kind {
				addresses = append(addresses, dns.Field(record, 1))
			}
		}
	}
	return addresses, nil
}
