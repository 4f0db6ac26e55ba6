package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// The errors of a DNS server that gives no answer at all.
var (
	errNoAnswer   = errors.New("the server does not answer this machine")
	errPortClosed = fmt.Errorf("%w: the connection is refused", errNoAnswer)
)

func (c *checker) checkDNS(ctx context.Context) []status.Check {
	var dependencies []dependency
	usesDHCP := len(c.Hosts) == 0
	for _, host := range c.Hosts {
		servers := host.Network.DNSServers()
		usesDHCP = usesDHCP || len(servers) == 0
		dependencies = append(dependencies, dependency{host: host.Label(), servers: servers, isOptional: learnsDNS(host.Network)})
	}
	checks := checkServers(subject{workflow.CheckDNS, "DNS server"}, dependencies, func(resolver string) ([]status.Check, string) {
		return c.probeResolver(ctx, resolver)
	})
	if !usesDHCP {
		return checks
	}
	return append(checks, subject{workflow.CheckDNS, "resolvers from DHCP"}.notChecked(
		"the config does not name every host's DNS server", "check api, api-int and *.apps on the one that DHCP gives")...)
}

// dnsQuery is a name under the cluster's domain, and the check of its addresses.
type dnsQuery struct {
	label, name string
	check       func(about subject, addresses []string) []status.Check
}

func (c *checker) dnsQueries() []dnsQuery {
	var queries []dnsQuery
	for _, record := range c.Cluster.DNSRecords() {
		// For *.apps, the service looks up the console's name.
		name := strings.Replace(record.Name, "*", "console-openshift-console", 1)
		queries = append(queries, dnsQuery{record.Name, name, func(about subject, addresses []string) []status.Check {
			return checkRecord(about, record, addresses)
		}})
	}
	return append(queries, dnsQuery{"no wildcard *", "validatenowildcarddns", checkNoWildcard})
}

func (c *checker) probeResolver(ctx context.Context, resolver string) (checks []status.Check, absence string) {
	domain := c.Cluster.Domain()
	queries := c.dnsQueries()
	results := make([][]status.Check, len(queries))
	errs := make([]error, len(queries))
	var group sync.WaitGroup
	for i, query := range queries {
		group.Go(func() {
			about := subject{workflow.CheckDNS, fmt.Sprintf("%s.%s on %s", query.label, domain, resolver)}
			addresses, err := c.network.lookUp(ctx, resolver, query.name+"."+domain)
			if err != nil {
				errs[i] = err
				results[i] = about.fromError(status.NotChecked, hint.Wrap(err, "query that server from the hosts' network"))
				return
			}
			results[i] = query.check(about, addresses)
		})
	}
	group.Wait()
	return slices.Concat(results...), c.resolverAbsence(ctx, resolver, errs)
}

// resolverAbsence returns the evidence that a server is absent, given the error of each query, or else "".
func (c *checker) resolverAbsence(ctx context.Context, resolver string, errs []error) string {
	if slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, errNoAnswer) }) {
		return ""
	}
	address, _ := netip.ParseAddr(resolver)
	link := c.network.linkTo(address)
	switch {
	case link.name == "" || c.isClusterAddress(address):
		return ""
	case errors.Is(errors.Join(errs...), errPortClosed):
		return "nothing listens on its port 53"
	case c.network.neighbour(ctx, address) == absent:
		return link.absence()
	}
	return ""
}

func checkRecord(about subject, record site.DNSRecord, addresses []string) []status.Check {
	var vips []string
	for _, vip := range record.Addresses {
		vips = append(vips, vip.String())
	}
	isVIP := func(address string) bool { return slices.Contains(vips, address) }
	target := cmp.Or(strings.Join(vips, " and "), "the address of "+record.Service)
	detail := "it resolves to " + strings.Join(addresses, ", ")
	switch {
	case len(addresses) == 0 && record.IsOptional:
		return about.passed("there is no record, and a cluster with VIPs needs none")
	case len(addresses) == 0:
		return about.failed("there is no such record", "add one for "+target+"; `bareboot agent create site-files` writes the zone")
	case len(vips) > 0 && !slices.ContainsFunc(addresses, isVIP):
		return about.failed(detail, "point it to "+target)
	}
	return about.passed(detail)
}

func checkNoWildcard(about subject, addresses []string) []status.Check {
	if len(addresses) > 0 {
		return about.failed("a wildcard answers with "+strings.Join(addresses, ", "),
			"remove it: the service refuses one directly under the cluster's domain")
	}
	return about.passed("there is none")
}

// queryDNS returns the A and AAAA records of a name on one server, which is host:port.
// Go's resolver would also read this machine's hosts file.
func queryDNS(ctx context.Context, server, name string) (addresses []string, err error) {
	client := &dns.Client{Timeout: 3 * time.Second}
	var refusal error
	for _, recordType := range []uint16{dns.TypeA, dns.TypeAAAA} {
		question := new(dns.Msg).SetQuestion(dns.Fqdn(name), recordType).SetEdns0(4096, false)
		answer, _, err := client.ExchangeContext(ctx, question, server)
		switch {
		case len(addresses) > 0 && (err != nil || answer.Rcode != dns.RcodeSuccess): // some servers fail only AAAA queries
			return addresses, nil
		case err != nil:
			return nil, noAnswerError(err)
		case answer.Rcode != dns.RcodeSuccess && answer.Rcode != dns.RcodeNameError:
			// It may have the name in the other family, and nowhere to forward this question to.
			refusal = fmt.Errorf("the server answers this machine with %s", dns.RcodeToString[answer.Rcode])
		}
		for _, record := range answer.Answer {
			if record.Header().Rrtype == recordType {
				addresses = append(addresses, dns.Field(record, 1))
			}
		}
	}
	if len(addresses) == 0 {
		return nil, refusal
	}
	return addresses, nil
}

func noAnswerError(err error) error {
	kind, cause := netcause.Of(err)
	if kind == netcause.Refused {
		return errPortClosed
	}
	return fmt.Errorf("%w: %s", errNoAnswer, cause)
}
