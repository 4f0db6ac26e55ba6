package addnodes

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Monitor follows the hosts with the given addresses, or without any those of the directory, until each is Ready or has failed.
func Monitor(
	ctx context.Context, request Request, addresses []string, approve bool, onPoll func(monitor.Poll) error,
) (status.Report, error) {
	options := request.WithDefaults()
	client, err := request.connect()
	if err != nil {
		return status.Report{}, err
	}
	state, err := assetdir.ReadState(options.Dir)
	if err != nil {
		return status.Report{}, err
	}
	known, err := knownHosts(options, state.Nodes)
	if err != nil && len(addresses) == 0 {
		return status.Report{}, fmt.Errorf("%w\nor use %s", err, option.IPAddresses)
	}
	hosts, err := hostsAt(addresses, known)
	if err != nil {
		return status.Report{}, err
	}
	nodes := monitor.NewNodes(monitor.NodesOptions{
		Client: client, Image: state.Nodes, Hosts: hosts, Approve: approve, Logger: options.Logger,
	})
	report, err := nodes.Wait(ctx, onPoll)
	labelJoined(ctx, options, client, report)
	return report, err
}

// knownHosts returns those of nodes-config.yaml, unless that is invalid or the last image was for a single node.
func knownHosts(options workflow.Options, built assetdir.Nodes) ([]assetdir.HostID, error) {
	if built.IsFromFlags {
		return built.Hosts, nil
	}
	options.OnDiagnostic = func(config.Diagnostic) {} // they were shown when the image was built
	_, nodes, err := workflow.LoadNodes(options, config.SingleNode{})
	if err != nil && len(built.Hosts) > 0 {
		return built.Hosts, nil
	}
	return site.IDs(nodes.Hosts), err
}

// hostsAt returns a host for each address, or without any all that are known.
func hostsAt(addresses []string, known []assetdir.HostID) ([]assetdir.HostID, error) {
	if len(addresses) == 0 {
		return known, nil
	}
	var hosts []assetdir.HostID
	for _, text := range addresses {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return nil, hint.Errorf("%s: invalid IP address %q", option.IPAddresses, text).WithHint("write them as in 192.0.2.5,192.0.2.6")
		}
		host := assetdir.HostID{Addresses: []netip.Addr{address}}
		if i := slices.IndexFunc(known, func(h assetdir.HostID) bool { return slices.Contains(h.Addresses, address) }); i >= 0 {
			host = known[i]
		} else if len(known) == 1 && len(addresses) == 1 && len(known[0].Addresses) == 0 { // one DHCP host
			host.Name, host.MACs = known[0].Name, known[0].MACs
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}
