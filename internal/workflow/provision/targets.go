package provision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

var (
	// ErrNoBMC means that no host can be booted.
	ErrNoBMC = hint.New("no host has a Redfish BMC", "list them in "+config.BMCFile+", or write that with `bareboot agent discover`")
	// ErrNotConfirmed means that there is nobody to ask before servers are changed.
	ErrNotConfirmed = errors.New("nothing was changed: BootOptions.Confirm is required")

	errByHand = hint.New("it has no BMC", "add one to "+config.BMCFile+", or boot it by hand")
)

// targetDetails is what messages need to know of a host, beyond what the rollout does.
type targetDetails struct {
	// byHand says why no BMC can boot it.
	byHand error
	// bmcHost is the BMC's name or address.
	bmcHost string
	host    site.Host
}

// NewTarget gives a host the way to its BMC.
func (r *Run) NewTarget(host site.Host) *rollout.Target {
	target := &rollout.Target{HostID: host.ID(), IsListed: true, ReadsDisks: len(host.WipeDisks) > 0}
	target.IsConfirmed = slices.ContainsFunc(r.Boot.ConfirmedHosts, func(name string) bool { return isNamed(target, name) })
	details := targetDetails{host: host}

	endpoint, err := r.Endpoint(host.BMC)
	switch {
	case host.BMC.Address == "":
		details.byHand = errByHand
	case errors.Is(err, bmcaddr.ErrNotRedfish):
		details.byHand = err
	default:
		if endpoint.Address.Origin != "" {
			target.BMC = endpoint.Address.String()
			details.bmcHost = endpoint.Address.Host()
		}
		target.Connect = func(ctx context.Context, use func(rollout.Controller) error) error {
			if err != nil {
				return rollout.UnusableError{Err: err}
			}
			return redfish.With(ctx, endpoint, func(c *redfish.Client) error { return use(c) })
		}
	}
	r.details[target] = details
	return target
}

// HostOf returns what a target was made from.
func (r *Run) HostOf(target *rollout.Target) site.Host { return r.details[target].host }

func describeDisk(hints config.RootDeviceHints) string {
	var byKey map[string]any
	text, _ := json.Marshal(hints)
	_ = json.Unmarshal(text, &byKey)
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		parts = append(parts, fmt.Sprint(key, " ", byKey[key]))
	}
	if len(parts) == 0 {
		return "the installer's choice (no rootDeviceHints)"
	}
	return strings.Join(parts, ", ")
}

func isNamed(target *rollout.Target, name string) bool {
	return strings.EqualFold(name, target.Label()) || slices.Contains(target.MACs, macaddr.Normalize(name))
}

func hasBMC(target *rollout.Target) bool { return target.Connect != nil }

// WithBMC returns the hosts that are not booted by hand.
func (r *Run) WithBMC() []*rollout.Target {
	return slices.DeleteFunc(slices.Clone(r.Rollout.Targets), func(target *rollout.Target) bool { return !hasBMC(target) })
}

// CheckNames refuses a name, among these or in ConfirmedHosts, that no host has.
func (r *Run) CheckNames(names ...string) error {
	targets := r.Rollout.Targets
	for _, name := range slices.Concat(names, r.Boot.ConfirmedHosts) {
		if slices.ContainsFunc(targets, func(target *rollout.Target) bool { return isNamed(target, name) }) {
			continue
		}
		var labels []string
		for _, target := range targets[:min(len(targets), 20)] {
			labels = append(labels, target.Label())
		}
		// A similar name is not suggested: it is another server's.
		return hint.Errorf("no host is named %q", name).WithHint("the config lists %s", strings.Join(labels, ", "))
	}
	return nil
}

// Check takes the named hosts, or without names all that have a BMC, to the gate.
func (r *Run) Check(ctx context.Context, change rollout.Change, names []string) (*rollout.Batch, error) {
	if err := r.CheckNames(names...); err != nil {
		return nil, err
	}
	var chosen []*rollout.Target
	var byHand []*rollout.Case
	for _, target := range r.Rollout.Targets {
		isChosen := slices.ContainsFunc(names, func(name string) bool { return isNamed(target, name) })
		switch {
		case hasBMC(target) && (isChosen || len(names) == 0):
			chosen = append(chosen, target)
		case isChosen:
			byHand = append(byHand, &rollout.Case{Target: target, Err: r.details[target].byHand})
		case len(names) == 0:
			r.Warnf("%s is left out: %v", target.Label(), r.details[target].byHand)
		}
	}
	if len(chosen) == 0 {
		return &rollout.Batch{Change: change, Cases: byHand}, nil
	}
	batch, err := r.Rollout.Check(ctx, change, chosen)
	if err != nil {
		return nil, err
	}
	batch.Cases = append(batch.Cases, byHand...)
	return batch, nil
}

// Confirm asks before the allowed hosts are changed.
func (r *Run) Confirm(ctx context.Context, batch *rollout.Batch) error {
	return r.ConfirmServers(ctx, r.Servers(batch))
}

// ConfirmServers is Confirm for a workflow that has more to say of them.
func (r *Run) ConfirmServers(ctx context.Context, servers []status.Server) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if r.Boot.Confirm == nil {
		return ErrNotConfirmed
	}
	servers = slices.DeleteFunc(servers, func(server status.Server) bool { return server.Verdict == rollout.Skip.String() })
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	return r.Boot.Confirm(servers)
}

// Servers returns a batch as the user sees it.
func (r *Run) Servers(batch *rollout.Batch) []status.Server {
	servers := []status.Server{}
	for _, c := range batch.Cases {
		server := c.View()
		server.Cluster = r.Rollout.Cluster.Name
		if batch.Change.Erases() {
			server.Disk = describeDisk(r.HostOf(c.Target).RootDeviceHints)
			if wipe, list := WipeOf(r.NamedDisks(batch, c)); list != "" {
				server.Wipe, server.Disk = wipe, server.Disk+"; also wipes "+list
			}
		}
		servers = append(servers, server)
	}
	return servers
}

// Failures names every host that failed. Hosts that failed in the same words share a line.
func Failures(ctx context.Context, batch *rollout.Batch) error {
	var causes []error
	names := map[string][]string{}
	for _, c := range batch.Cases {
		if c.Err == nil {
			continue
		}
		text := c.Err.Error()
		if names[text] == nil {
			causes = append(causes, c.Err)
		}
		names[text] = append(names[text], c.Label())
	}
	if len(causes) > 0 && ctx.Err() != nil {
		return ctx.Err()
	}
	for i, cause := range causes {
		causes[i] = fmt.Errorf("%s: %w", strings.Join(names[cause.Error()], ", "), cause)
	}
	return errors.Join(causes...)
}
