package monitor

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// resolver is the part of *net.Resolver that a target uses.
type resolver interface {
	LookupHost(ctx context.Context, name string) ([]string, error)
	LookupAddr(ctx context.Context, address string) ([]string, error)
}

// target is a host that is expected to join.
type target struct {
	assetdir.HostID
	// names and addresses are those that the config, DNS or the host's own service give it.
	names, addresses []string
	service          *assisted.Client
	dns              resolver
	screen           screen
	settling         settling
	// seen is the service's last description of it.
	seen status.Host
	// observed is what the last poll of that service showed.
	observed rollout.Observation
	// readySince is zero until its Node is Ready.
	readySince time.Time
}

func newTarget(host assetdir.HostID) *target {
	t := &target{HostID: host, dns: net.DefaultResolver, seen: missingHost(host)}
	t.seen.Role = cmp.Or(host.Role, config.RoleWorker)
	t.learn([]string{host.Name}, t.seen.Addresses)
	return t
}

func (t *target) learn(names, addresses []string) {
	add := func(to *[]string, values []string) {
		for _, value := range values {
			value = normalizeAddress(strings.ToLower(strings.TrimSuffix(value, ".")))
			if value != "" && !slices.Contains(*to, value) {
				*to = append(*to, value)
			}
		}
	}
	add(&t.names, names)
	add(&t.addresses, addresses)
}

// resolve fills in whichever of name and address the config lacks.
func (t *target) resolve(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if len(t.names) > 0 && len(t.addresses) == 0 {
		addresses, _ := t.dns.LookupHost(ctx, t.names[0])
		t.learn(nil, addresses)
	} else if len(t.names) == 0 && len(t.addresses) > 0 {
		names, _ := t.dns.LookupAddr(ctx, t.addresses[0])
		for _, name := range names {
			short, _, _ := strings.Cut(name, ".")
			t.learn([]string{name, short}, nil)
		}
	}
}

// pollService updates what is known from the host's own service, and returns its new events.
func (t *target) pollService(ctx context.Context, image assetdir.Nodes, logger *slog.Logger) []status.Event {
	t.resolve(ctx)
	t.seen.Problems = nil
	defer t.adaptRemedies()
	if len(t.addresses) == 0 {
		t.setProblem("address-unknown", "Its address is not known, so only its Node is followed", "use "+string(option.IPAddresses))
		return nil
	}
	if image.InfraEnvID == "" {
		t.seen.Info = "This directory did not build its image, so only its CSRs and its Node are followed"
		return nil
	}
	if t.service == nil {
		t.service = assisted.NewClient(netip.MustParseAddr(t.addresses[0]), image.Version, image.InfraEnvID, image.Tokens)
		t.service.Logger = logger
	}
	cluster, err := t.service.Cluster(ctx)
	t.observed = observeService(cluster, err, t.HostID)
	if err != nil {
		t.describeUnreachable(err, image.Tokens.Expiry)
		if kind, _ := netcause.Of(err); kind == netcause.Refused {
			t.addScreen(ctx)
		}
		return nil
	}
	switch {
	case cluster == nil || len(cluster.Hosts) == 0 || len(cluster.Hosts[0].Inventory().Interfaces) == 0:
		t.seen.Info = "Its service is up. Waiting for its agent"
		t.addScreen(ctx)
	case len(t.MACs) > 0 && !IsHost(describeHost(cluster.Hosts[0]), t.HostID): // all hosts of an image share its tokens
		t.setProblem("other-host", "A host with other MACs answers at "+t.addresses[0], "correct the address, its DNS record or the MAC")
		t.observed = rollout.Observation{}
		return nil
	default:
		t.seen = describeHost(cluster.Hosts[0])
		t.seen.IsRendezvous = false
		t.settling.newSieve(cluster, time.Now()).sift(&t.seen, cluster.Hosts[0], false)
		if t.seen.Stage == "" {
			t.addScreen(ctx)
		}
		if t.Name == "" {
			t.learn([]string{cluster.Hosts[0].Inventory().Hostname}, nil)
		}
		t.learn(nil, t.seen.Addresses)
	}
	if cluster == nil {
		return nil
	}
	return newEvents(ctx, t.service, cluster.ID)
}

// adaptRemedies replaces `agent apply`, which is only for an install.
func (t *target) adaptRemedies() {
	for i, problem := range t.seen.Problems {
		t.seen.Problems[i].Remedy = strings.Replace(problem.Remedy, apply, rebuild, 1)
	}
}

// addScreen adds the problems that the host itself reports.
func (t *target) addScreen(ctx context.Context) {
	t.screen = t.screen.refreshed(ctx, t.service, netip.MustParseAddr(t.addresses[0]), time.Now())
	t.seen.Problems = append(t.seen.Problems, t.screen.problems("It")...)
}

func (t *target) describeUnreachable(err error, imageExpiry time.Time) {
	switch {
	case t.seen.Status != status.Missing && t.seen.Stage != "":
		t.seen.Info = "Its service is gone, as is normal once it reboots. Waiting for its kubelet"
	case time.Now().After(imageExpiry):
		const remedy = "unless the host has installed, create and boot a new one"
		t.setProblem("image-expired", "The image expired at "+imageExpiry.Format(time.RFC3339), remedy)
	default:
		t.seen.Problems = []status.Problem{serviceProblem(t.service, err)}
	}
}

func (t *target) setProblem(id, message, remedy string) {
	t.seen.Problems = []status.Problem{{ID: id, Message: message, Remedy: remedy}}
}

// isNode compares only names if the config gives one, since an address can be mistyped or reassigned.
func (t *target) isNode(node kube.Node) bool {
	if t.Name != "" {
		return strings.EqualFold(t.Name, node.Metadata.Name)
	}
	isKnown := func(ip string) bool { return slices.Contains(t.addresses, normalizeAddress(ip)) }
	return slices.Contains(t.names, node.Metadata.Name) || slices.ContainsFunc(node.IPs(), isKnown)
}

func (t *target) label() string {
	return append(slices.Concat(t.names, t.addresses, t.MACs), "")[0]
}

func normalizeAddress(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().String()
	}
	return text
}
