package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/bmc"
	"github.com/bareboot/bareboot/internal/bmcaddr"
	"github.com/bareboot/bareboot/internal/build"
	"github.com/bareboot/bareboot/internal/macaddr"
	"github.com/bareboot/bareboot/internal/suggest"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

type host struct {
	assetdir.Host
	endpoint bmc.Endpoint
	// byHand says why no BMC can boot it.
	byHand error
	// unusable says why the files give no login for its BMC.
	unusable error
	// err is the first failure. Nothing more is done to such a host.
	err  error
	view status.Server
	// isFresh is set if this run booted it.
	isFresh bool
}

func newHost(server config.Server, options build.Options) *host {
	h := &host{Host: build.DescribeHost(server.Host)}
	h.view.Host = h.Label()
	if server.Controller.Address == "" {
		h.byHand = errors.New("it has no BMC; add one to " + config.BMCFile + ", or boot it by hand")
	} else if h.endpoint, h.err = bmc.NewEndpoint(server.Controller, options.Dir, options.Getenv); errors.Is(h.err, bmcaddr.ErrNotRedfish) {
		h.byHand, h.err = h.err, nil
	}
	h.unusable = h.err
	h.view.BMC, h.endpoint.Warn = h.endpoint.Address.String(), func(text string) { options.Logger.Warn(text) }
	return h
}

// key is the host's in the saved launches.
func (h *host) key() string { return h.MACs[0] }

func (h *host) isNamed(name string) bool {
	return strings.EqualFold(name, h.Label()) || slices.Contains(h.MACs, macaddr.Tidy(name))
}

func where(hosts []*host, keep func(*host) bool) []*host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return !keep(h) })
}

func isSound(h *host) bool { return h.err == nil }
func hasBMC(h *host) bool  { return h.byHand == nil }

func labels(hosts []*host) (names []string) {
	for _, h := range hosts {
		names = append(names, h.Label())
	}
	return names
}

// choose returns the named hosts, or without names all that have a BMC.
func (r *Run) choose(names []string) ([]*host, error) {
	for _, name := range slices.Concat(names, r.ConfirmedHosts) {
		if !slices.ContainsFunc(r.hosts, func(h *host) bool { return h.isNamed(name) }) {
			return nil, fmt.Errorf("no host is named %q; %s", name, suggest.Remedy(name, labels(r.hosts)))
		}
	}
	if len(names) > 0 {
		chosen := where(r.hosts, func(h *host) bool { return slices.ContainsFunc(names, h.isNamed) })
		for _, h := range where(chosen, func(h *host) bool { return !hasBMC(h) }) {
			h.err = h.byHand
		}
		return chosen, nil
	}
	for _, h := range where(r.hosts, func(h *host) bool { return !hasBMC(h) }) {
		r.warn("%s is left out: %v", h.Label(), h.byHand)
	}
	return where(r.hosts, hasBMC), nil
}

var errNoBMC = errors.New("no host has a Redfish BMC; list them in " + config.BMCFile + ", or write that with `bareboot agent discover`")

// each works on the sound hosts at once, in one session each.
func each(ctx context.Context, hosts []*host, work func(*host, *bmc.Client) error) {
	var group sync.WaitGroup
	for _, h := range where(hosts, isSound) {
		group.Go(func() {
			h.err = bmc.With(ctx, h.endpoint, func(c *bmc.Client) error {
				err := work(h, c)
				facts := c.Facts()
				h.view.Model, h.view.Serial, h.view.Power = facts.Model, facts.Serial, facts.Power
				return err
			})
		})
	}
	group.Wait()
}

// identify checks, without any change, that each BMC is its host's.
func (r *Run) identify(ctx context.Context, hosts []*host) {
	each(ctx, hosts, func(h *host, c *bmc.Client) error { return r.checkOwner(ctx, h, c, true) })
}

// checkOwner refuses a mismatch, and if it needs proof, also an unconfirmed host whose BMC lists no MACs.
func (r *Run) checkOwner(ctx context.Context, h *host, c *bmc.Client, needsProof bool) (err error) {
	h.view.MAC, err = c.Identify(ctx, h.MACs)
	if err == nil && needsProof && h.view.MAC == "" && !slices.ContainsFunc(r.ConfirmedHosts, h.isNamed) {
		facts := c.Facts()
		return fmt.Errorf("its BMC lists no MACs, so nothing shows that it is this host's; if %s with serial number %q is the right server, give --confirm-host %s", facts.Model, facts.Serial, h.Label())
	}
	return err
}

// confirm asks before the sound hosts are changed.
func (r *Run) confirm(ctx context.Context, hosts []*host) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case r.Confirm == nil:
		return errors.New("nothing was changed, since there is no Confirm to ask")
	}
	return r.Confirm(views(hosts))
}

func views(hosts []*host) []status.Server {
	all := []status.Server{}
	for _, h := range hosts {
		view := h.view
		if h.err != nil {
			view.Error = h.err.Error()
		}
		all = append(all, view)
	}
	return all
}

// failures names every host that failed, with its own reason.
func failures(ctx context.Context, hosts []*host) error {
	var errs []error
	for _, h := range hosts {
		if h.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", h.Label(), h.err))
		}
	}
	if len(errs) > 0 && ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(errs...)
}
