package monitor

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// target is a host that is expected to join.
type target struct {
	assetdir.HostID
	// names and addresses are those that the config, DNS or the host's own service give it.
	names, addresses []string
	service          *assisted.Client
	// seen is the service's last word on it.
	seen status.Host
	// observed is what the last look at that service showed.
	observed rollout.Observation
	// readySince is zero until its Node is Ready.
	readySince time.Time
}

func newTarget(host assetdir.HostID) *target {
	t := &target{HostID: host, seen: MissingHost(host)}
	t.seen.Role = config.RoleWorker
	t.learn([]string{host.Name}, t.seen.Addresses)
	return t
}

func (t *target) learn(names, addresses []string) {
	add := func(to *[]string, values []string) {
		for _, value := range values {
			if value = tidyAddress(strings.ToLower(strings.TrimSuffix(value, "."))); value != "" && !slices.Contains(*to, value) {
				*to = append(*to, value)
			}
		}
	}
	add(&t.names, names)
	add(&t.addresses, addresses)
}

// askDNS fills in whichever of name and address the config lacks.
func (t *target) askDNS(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if len(t.names) > 0 && len(t.addresses) == 0 {
		addresses, _ := net.DefaultResolver.LookupHost(ctx, t.names[0])
		t.learn(nil, addresses)
	} else if len(t.names) == 0 && len(t.addresses) > 0 {
		names, _ := net.DefaultResolver.LookupAddr(ctx, t.addresses[0])
		for _, name := range names {
			short, _, _ := strings.Cut(name, ".")
			t.learn([]string{name, short}, nil)
		}
	}
}

// askService updates what is known from the host's own service, and returns its new events.
func (t *target) askService(ctx context.Context, built assetdir.Nodes) []status.Event {
	t.askDNS(ctx)
	if t.seen.Problems = nil; len(t.addresses) == 0 {
		t.seen.Problems = []status.Problem{{ID: "address-unknown", Message: "Its address is not known, so only its Node is followed", Remedy: "give --ip-addresses"}}
		return nil
	} else if built.InfraEnvID == "" {
		t.seen.Info = "This directory did not build its image, so only its CSRs and its Node are followed"
		return nil
	}
	if t.service == nil {
		t.service = assisted.NewClient(netip.MustParseAddr(t.addresses[0]), built.Version, built.InfraEnvID, built.Tokens)
	}
	cluster, err := t.service.Cluster(ctx)
	t.observed = ObserveService(cluster, err, t.HostID)
	switch {
	case err != nil && t.seen.Status != status.Missing && t.seen.Stage != "":
		t.seen.Info = "Its service is gone, as is normal once it reboots. Waiting for its kubelet"
	case err != nil && time.Now().After(built.Tokens.Expiry):
		t.seen.Problems = []status.Problem{{ID: "image-expired", Message: "The image expired at " + built.Tokens.Expiry.Format(time.RFC3339), Remedy: "unless the host has installed, create and boot a new one"}}
	case err != nil:
		t.seen.Problems = []status.Problem{ServiceProblem(t.service, err)}
	case cluster == nil || len(cluster.Hosts) == 0 || len(cluster.Hosts[0].Inventory().Interfaces) == 0:
		t.seen.Info = "Its service is up. Waiting for its agent"
	case len(t.MACs) > 0 && !IsHost(DescribeHost(cluster.Hosts[0]), t.HostID): // all hosts of an image share its tokens
		t.seen.Problems = []status.Problem{{ID: "other-host", Message: "A host with other MACs answers at " + t.addresses[0], Remedy: "correct the address, its DNS record or the MAC"}}
		t.observed = rollout.Observation{}
		return nil
	default:
		t.seen = DescribeHost(cluster.Hosts[0])
		if t.seen.IsRendezvous = false; t.Name == "" {
			t.learn([]string{cluster.Hosts[0].Inventory().Hostname}, nil)
		}
		t.learn(nil, t.seen.Addresses)
	}
	if err != nil || cluster == nil {
		return nil
	}
	return NewEvents(ctx, t.service, cluster.ID)
}

// isNode goes by the name where the config gives one, since an address can be mistyped or passed on.
func (t *target) isNode(node kube.Node) bool {
	if t.Name != "" {
		return strings.EqualFold(t.Name, node.Metadata.Name)
	}
	return slices.Contains(t.names, node.Metadata.Name) || slices.ContainsFunc(node.IPs(), func(ip string) bool { return slices.Contains(t.addresses, tidyAddress(ip)) })
}

func (t *target) label() string {
	return append(slices.Concat(t.names, t.addresses, t.MACs), "")[0]
}

func tidyAddress(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().String()
	}
	return text
}
