package preflight

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/bareboot/bareboot/internal/netcause"
	"github.com/bareboot/bareboot/pkg/status"
)

func (s *site) dnsProbes() (probes []probe) {
	var resolvers []string
	usesDHCP := len(s.Hosts) == 0
	for _, host := range s.Hosts {
		usesDHCP = usesDHCP || len(host.DNSServers()) == 0
		resolvers = append(resolvers, host.DNSServers()...)
	}
	slices.Sort(resolvers)
	domain := s.Install.Metadata.Name + "." + strings.TrimSuffix(s.Install.BaseDomain, ".")
	apiVIPs, ingressVIPs := s.Install.Platform.VIPs()
	for _, resolver := range slices.Compact(resolvers) {
		add := func(shown, name string, judge func(subject, []string) []status.Check) {
			probes = append(probes, func(ctx context.Context) []status.Check {
				about := subject{"dns", fmt.Sprintf("%s.%s on %s", shown, domain, resolver)}
				addresses, err := lookUp(ctx, resolver, name+"."+domain)
				if err != nil {
					return about.is(status.NotChecked, err.Error(), "ask that server from the hosts' network")
				}
				return judge(about, addresses)
			})
		}
		add("api", "api", leadsTo(apiVIPs, "the API"))
		// With VIPs the cluster answers for api-int itself.
		add("api-int", "api-int", func(about subject, addresses []string) []status.Check {
			if len(addresses) == 0 && len(apiVIPs) > 0 {
				return about.passed("there is no record, and a cluster with VIPs needs none")
			}
			return leadsTo(apiVIPs, "the API")(about, addresses)
		})
		// The service asks for these two names.
		add("*.apps", "console-openshift-console.apps", leadsTo(ingressVIPs, "the ingress"))
		add("no wildcard *", "validatenowildcarddns", isAbsent)
	}
	if usesDHCP {
		probes = append(probes, fixed(subject{"dns", "resolvers from DHCP"}.is(status.NotChecked, "the config does not name every host's DNS server", "check api, api-int and *.apps on the one that DHCP gives")))
	}
	return probes
}

func leadsTo(vips []string, what string) func(subject, []string) []status.Check {
	return func(about subject, addresses []string) []status.Check {
		target := "the address of " + what
		if len(vips) > 0 {
			target = strings.Join(vips, " and ")
		}
		isVIP := func(address string) bool {
			return slices.ContainsFunc(vips, func(vip string) bool { parsed, _ := netip.ParseAddr(vip); return parsed.String() == address })
		}
		switch found := "it is " + strings.Join(addresses, ", "); {
		case len(addresses) == 0:
			return about.is(status.CheckFailed, "there is no such record", "add one for "+target+"; `bareboot agent create site-files` writes the zone")
		case len(vips) > 0 && !slices.ContainsFunc(addresses, isVIP):
			return about.is(status.CheckFailed, found, "point it to "+target)
		default:
			return about.passed(found)
		}
	}
}

func isAbsent(about subject, addresses []string) []status.Check {
	if len(addresses) > 0 {
		return about.is(status.CheckFailed, "a wildcard answers with "+strings.Join(addresses, ", "), "remove it: the service refuses one directly under the cluster's domain")
	}
	return about.passed("there is none")
}

// lookUp asks one server alone: Go's resolver would also read this machine's hosts file.
func lookUp(ctx context.Context, resolver, name string) (addresses []string, err error) {
	for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA} {
		question := new(dns.Msg).SetQuestion(dns.Fqdn(name), kind).SetEdns0(4096, false)
		answer, _, err := (&dns.Client{Timeout: 3 * time.Second}).ExchangeContext(ctx, question, net.JoinHostPort(resolver, "53"))
		switch {
		case len(addresses) > 0 && (err != nil || answer.Rcode != dns.RcodeSuccess): // some servers fail the second kind
			return addresses, nil
		case err != nil:
			_, cause := netcause.Of(err)
			return nil, fmt.Errorf("the server does not answer this machine: %s", cause)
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
