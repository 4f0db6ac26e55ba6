package preflight

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// nameQuery is a name on one DNS server. Search has the host's search domains, with spaces between them.
type nameQuery struct{ name, resolver, search string }

type nameAnswer struct {
	addresses []string
	// lack is how the server shows that it does not have the name.
	lack string
	// isRefusal is set if that is an error code, after which a resolver asks its next server.
	isRefusal bool
	err       error
}

// checkRegistryNames asks the hosts' own DNS servers for the names that the hosts pull through.
func (c *checker) checkRegistryNames(ctx context.Context) (checks []status.Check) {
	choices := c.pullNames()
	queries := map[nameQuery]bool{}
	for _, host := range c.Hosts {
		for _, name := range slices.Concat(choices...) {
			for _, query := range queriesOf(host, name) {
				queries[query] = true
			}
		}
	}
	ordered := slices.SortedFunc(maps.Keys(queries), func(a, b nameQuery) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	answers := make([]nameAnswer, len(ordered))
	var group sync.WaitGroup
	for i, query := range ordered {
		group.Go(func() { answers[i] = c.askForName(ctx, query) })
	}
	group.Wait()

	stranded := c.strandedHosts(choices, func(query nameQuery) nameAnswer { return answers[slices.Index(ordered, query)] })
	for i, query := range ordered {
		about, answer := subject{workflow.CheckRegistryDNS, query.name + " on " + query.resolver}, answers[i]
		remedy := "add a record for it on that server, or give the hosts a DNS server that has one"
		switch {
		case answer.err != nil:
			checks = append(checks, about.notChecked(answer.err.Error(), "query that server from the hosts' network")...)
		case answer.lack == "":
			checks = append(checks, about.passed("it resolves to "+strings.Join(answer.addresses, ", "))...)
		case len(stranded[query]) == 0:
			checks = append(checks, about.warning(answer.lack+", but the hosts may have another way to the release", remedy)...)
		default:
			detail := fmt.Sprintf("%s, so %s cannot pull the release", answer.lack, abridge(stranded[query], 3))
			checks = append(checks, about.failed(detail, remedy)...)
		}
	}
	return checks
}

// strandedHosts returns, for each query, the hosts that its answer leaves unable to pull.
func (c *checker) strandedHosts(choices [][]string, answerTo func(nameQuery) nameAnswer) map[nameQuery][]string {
	stranded := map[nameQuery][]string{}
	if bytes.Contains(c.Settings.IgnitionConfig, []byte(`"/etc/hosts"`)) {
		return stranded
	}
	for _, host := range c.Hosts {
		mayResolve := func(name string) bool {
			queries := queriesOf(host, name)
			for _, query := range queries {
				// A resolver does not ask its next server about a name that does not exist.
				if answer := answerTo(query); !answer.isRefusal {
					return answer.lack == ""
				}
			}
			return len(queries) == 0
		}
		for _, names := range choices {
			if learnsDNS(host.Network) || slices.ContainsFunc(names, mayResolve) {
				continue
			}
			for _, name := range names {
				if first := queriesOf(host, name)[0]; !slices.Contains(stranded[first], host.Label()) {
					stranded[first] = append(stranded[first], host.Label())
				}
			}
		}
	}
	return stranded
}

// queriesOf returns nothing for an address, which needs no DNS.
func queriesOf(host site.Host, name string) (queries []nameQuery) {
	if _, err := netip.ParseAddr(name); err == nil {
		return nil
	}
	for _, resolver := range host.Network.DNSServers() {
		queries = append(queries, nameQuery{name, resolver, strings.Join(host.Network.SearchDomains(), " ")})
	}
	return queries
}

func (c *checker) askForName(ctx context.Context, query nameQuery) nameAnswer {
	names := []string{query.name}
	for domain := range strings.FieldsSeq(query.search) {
		names = append(names, query.name+"."+domain)
	}
	var refusal error
	for _, name := range names {
		addresses, err := c.network.lookUp(ctx, query.resolver, name)
		isRemote := func(address netip.Addr) bool { return !address.IsLoopback() && !address.IsUnspecified() }
		switch {
		case errors.Is(err, errNoAnswer):
			return nameAnswer{err: err}
		case err != nil:
			refusal = err
		case slices.ContainsFunc(site.ParseAddresses(addresses), isRemote):
			return nameAnswer{addresses: addresses}
		case len(addresses) > 0:
			return nameAnswer{lack: "it resolves to " + strings.Join(addresses, ", ") + ", which to each host means itself"}
		}
	}
	switch {
	case refusal == nil:
		return nameAnswer{lack: "there is no such record"}
	case c.treatsUsAsHosts(ctx, query.resolver):
		return nameAnswer{lack: refusal.Error(), isRefusal: true}
	}
	return nameAnswer{err: refusal}
}

// treatsUsAsHosts reports whether a server that declines a name would decline it to the hosts too, as one without
// a forwarder does: this machine is on their subnet, and gets an answer for the cluster's own name.
func (c *checker) treatsUsAsHosts(ctx context.Context, resolver string) bool {
	addresses, _ := c.network.lookUp(ctx, resolver, "api."+c.Cluster.Domain())
	return len(addresses) > 0 && c.network.linkTo(c.Cluster.RendezvousIP).name != ""
}

// pullNames returns, for each repository that the hosts pull from, the names of which they must resolve one.
func (c *checker) pullNames() (choices [][]string) {
	for _, repository := range c.repositories {
		locations, isBlocked := c.Registry.Mirrors.OnHosts().For(repository)
		if len(locations) == 0 || c.AllowSource && !isBlocked {
			locations = append(locations, repository)
		}
		var names []string
		for _, location := range locations {
			names = append(names, c.firstHop(pullspec.Host(location)))
		}
		choices = append(choices, names)
	}
	return choices
}

// firstHop returns the name that a host connects to for a registry. A proxy resolves the registry's name itself.
func (c *checker) firstHop(registry string) string {
	proxy, err := url.Parse(c.Live.Proxy.HTTPSProxy)
	if err == nil && proxy.Hostname() != "" && !noproxy.Covers(c.Live.Proxy.NoProxy, registry) {
		return proxy.Hostname()
	}
	return (&url.URL{Host: registry}).Hostname()
}
