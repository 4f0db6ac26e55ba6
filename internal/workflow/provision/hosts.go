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
	"github.com/bareboot/bareboot/internal/workflow/build"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// hostDetails is what messages need to know of a host, beyond what the rollout does.
type hostDetails struct {
	// byHand says why no BMC can boot it.
	byHand error
	// bmcHost is the BMC's name or address.
	bmcHost string
	disk    string
}

var (
	errByHand = errors.New("it has no BMC; add one to " + config.BMCFile + ", or boot it by hand")
	errNoBMC  = errors.New("no host has a Redfish BMC; list them in " + config.BMCFile + ", or write that with `bareboot agent discover`")
)

func (r *Run) newHost(server config.Server) *rollout.Host {
	h := &rollout.Host{HostID: build.DescribeHost(server.Host), IsListed: true}
	h.IsConfirmed = slices.ContainsFunc(r.ConfirmedHosts, func(name string) bool { return isNamed(h, name) })
	details := &hostDetails{disk: describeDisk(server.RootDeviceHints)}
	r.details[h] = details
	if server.Controller.Address == "" {
		details.byHand = errByHand
		return h
	}
	endpoint, err := redfish.NewEndpoint(server.Controller, r.plan.Dir, r.plan.Getenv)
	if errors.Is(err, bmcaddr.ErrNotRedfish) {
		details.byHand = err
		return h
	}
	if endpoint.Address.Origin != "" {
		h.BMC, details.bmcHost = endpoint.Address.String(), endpoint.Address.Host()
	}
	endpoint.Warn = func(text string) { r.plan.Logger.Warn(text) }
	h.Connect = func(ctx context.Context, use func(rollout.Controller) error) error {
		if err != nil {
			return rollout.UnusableError{Err: err}
		}
		return redfish.With(ctx, endpoint, func(c *redfish.Client) error { return use(c) })
	}
	return h
}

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

func isNamed(h *rollout.Host, name string) bool {
	return strings.EqualFold(name, h.Label()) || slices.Contains(h.MACs, macaddr.Normalize(name))
}

func hasBMC(h *rollout.Host) bool { return h.Connect != nil }

func withBMC(hosts []*rollout.Host) []*rollout.Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *rollout.Host) bool { return !hasBMC(h) })
}

// checkNames refuses a name, in the list or in ConfirmedHosts, that no host has.
func (r *Run) checkNames(hosts []*rollout.Host, names []string) error {
	var labels []string
	for _, h := range hosts {
		labels = append(labels, h.Label())
	}
	for _, name := range slices.Concat(names, r.ConfirmedHosts) {
		if !slices.ContainsFunc(hosts, func(h *rollout.Host) bool { return isNamed(h, name) }) {
			// A near name is not offered: it is another server's.
			return fmt.Errorf("no host is named %q; the config lists %s", name, strings.Join(labels[:min(len(labels), 20)], ", "))
		}
	}
	return nil
}

// check takes the named hosts, or without names all that have a BMC, to the gate.
func (r *Run) check(ctx context.Context, change rollout.Change, hosts []*rollout.Host, names []string) (*rollout.Batch, error) {
	if err := r.checkNames(hosts, names); err != nil {
		return nil, err
	}
	var chosen []*rollout.Host
	var byHand []*rollout.Case
	for _, h := range hosts {
		isChosen := slices.ContainsFunc(names, func(name string) bool { return isNamed(h, name) })
		switch {
		case hasBMC(h) && (isChosen || len(names) == 0):
			chosen = append(chosen, h)
		case isChosen:
			byHand = append(byHand, &rollout.Case{Host: h, Err: r.details[h].byHand})
		case len(names) == 0:
			r.warn("%s is left out: %v", h.Label(), r.details[h].byHand)
		}
	}
	if len(chosen) == 0 {
		return &rollout.Batch{Change: change, Cases: byHand}, nil
	}
	batch, err := r.rollout.Check(ctx, change, chosen)
	if err != nil {
		return nil, err
	}
	batch.Cases = append(batch.Cases, byHand...)
	return batch, nil
}

// confirm asks before the allowed hosts are changed.
func (r *Run) confirm(ctx context.Context, batch *rollout.Batch) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case r.Confirm == nil:
		return errors.New("nothing was changed: BootOptions.Confirm is required")
	}
	servers := slices.DeleteFunc(r.views(batch), func(server status.Server) bool { return server.Verdict == rollout.Skip.String() })
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	return r.Confirm(servers)
}

func (r *Run) views(batch *rollout.Batch) []status.Server {
	all := []status.Server{}
	for _, c := range batch.Cases {
		view := c.View()
		view.Cluster = r.rollout.Cluster.Name
		if batch.Change.Erases() {
			view.Disk = r.details[c.Host].disk
		}
		all = append(all, view)
	}
	return all
}

// failures names every host that failed. Hosts that the gate refused for the same reason share a line.
func failures(ctx context.Context, batch *rollout.Batch) error {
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
