// Package siteserver runs the registry, DNS and NTP of a site that lacks them.
package siteserver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// Service is one that this process runs.
type Service struct {
	Name    string         `json:"name"`
	Address netip.AddrPort `json:"address"`
}

// Server is the services that this process runs. Others of the site may run elsewhere.
type Server struct {
	Services []Service

	assets workflow.Assets
	spec   site.Spec
	// checksAhead has damage to the bundle reported at once. It is only a warning: most images serve a cluster better than none.
	checksAhead bool
	// elsewhere has the services that another program runs.
	elsewhere []service
	ctx       context.Context
	stop      context.CancelCauseFunc
	group     sync.WaitGroup
}

// Serve runs all services of a directory until the context ends. It calls onStarted once they answer.
// After its first run in a directory it writes nothing. With waitsForBundle, a bundle that is away does not keep DNS and NTP down.
func Serve(ctx context.Context, options workflow.Options, waitsForBundle bool, onStarted func(*Server) error) error {
	assets, err := load(ctx, options)
	if err != nil {
		return err
	}
	if waitsForBundle && assets.BundleErr != nil && assets.Supplies.Bundle == nil {
		assets.Warnf("The registry has no images yet: %v", assets.BundleErr)
		assets.Supplies.Bundle = bundle.Absent(assets.Supplies.BundlePath)
	}
	s, err := start(ctx, assets, true)
	if err != nil {
		return err
	}
	defer s.Close()
	if len(s.Services) == 0 {
		return hint.Errorf("the site's services already answer on %s", s.spec.Server().Address).
			WithHint("there is nothing to do, unless you mean to replace the program that runs them")
	}
	if err := onStarted(s); err != nil {
		return err
	}
	s.StandBy()
	<-s.ctx.Done()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(s.ctx)
}

// load asks only for what the services need: years after the install, a file's other errors must not stop them.
func load(ctx context.Context, options workflow.Options) (workflow.Assets, error) {
	assets := workflow.LoadLeniently(options)
	if err := refuseErrors(assets); err != nil {
		return workflow.Assets{}, err
	}
	if assets.Inputs.Settings().SiteServer == nil {
		return workflow.Assets{}, hint.Errorf("%s has no siteServer", config.SettingsFile).
			WithHint("add `siteServer: {address: IP}`, with this machine's address as the hosts see it")
	}
	assets, err := assets.Supply()
	if err != nil {
		return workflow.Assets{}, err
	}
	return assets.WithRegistry(ctx)
}

func refuseErrors(assets workflow.Assets) error {
	spec, err := assets.Inputs.Spec()
	isUnreadable := err != nil || spec.Cluster.Domain() == ""
	return assets.Report(slices.DeleteFunc(slices.Clone(assets.Diagnostics), func(d config.Diagnostic) bool {
		isAboutServer := strings.HasPrefix(d.Field, "siteServer") ||
			assets.Inputs.IsAboutSettings(d) && (d.Check == "yaml-syntax" || d.Field == "extends")
		// A misspelt key, or a broken agent-config.yaml, would leave names out of DNS.
		hidesRecords := d.Check == "yaml-syntax" && d.File == config.AgentConfigFile ||
			d.Check == "unknown-key" && assets.Inputs.IsAboutSettings(d)
		return d.Severity != config.SeverityError || !isUnreadable && !isAboutServer && !hidesRecords
	}))
}

// Start runs those of the site's services that do not answer yet, until Close. A site without a server gets none.
func Start(ctx context.Context, assets workflow.Assets) (*Server, error) {
	return start(ctx, assets, false) // a preflight reads the bundle
}

func start(ctx context.Context, assets workflow.Assets, checksAhead bool) (*Server, error) {
	assets, err := assets.WithRegistry(ctx)
	if err != nil {
		return nil, err
	}
	spec, err := assets.Inputs.Spec()
	if err != nil {
		return nil, err
	}
	s := &Server{assets: assets, spec: spec, checksAhead: checksAhead}
	s.ctx, s.stop = context.WithCancelCause(ctx)
	for _, each := range s.services() {
		err := each.start()
		if err == nil {
			s.Services = append(s.Services, each.Service)
			continue
		}
		if errors.As(err, new(*listenError)) && each.answers(ctx) {
			assets.Infof("The site's %s already answers on %s", each.Name, each.Address)
			s.elsewhere = append(s.elsewhere, each)
			continue
		}
		s.Close()
		return nil, explain(each.Service, err)
	}
	return s, nil
}

// StandBy takes over each service that another run has, once that ends.
func (s *Server) StandBy() {
	for _, other := range s.elsewhere {
		s.group.Go(func() { s.takeOver(other) })
	}
}

// takeOver starts a service once its port is free, as when `create cluster` ends.
func (s *Server) takeOver(other service) {
	for wait.Sleep(s.ctx, pollInterval) == nil {
		if other.start() == nil {
			s.assets.Infof("Took over the site's %s", other.Name)
			return
		}
	}
}

// run has a function serve until stop is called, which Close does. If it ends sooner, so do the others.
func (s *Server) run(name string, serve func() error, stop func()) {
	context.AfterFunc(s.ctx, stop)
	s.group.Go(func() {
		if err := serve(); s.ctx.Err() == nil {
			s.assets.Warnf("The site's %s has stopped: %v", name, err)
			s.stop(fmt.Errorf("the site's %s has stopped: %w", name, err))
		}
	})
}

// Close stops the services, and frees their ports.
func (s *Server) Close() {
	s.stop(nil)
	s.group.Wait()
}

// Names returns those of the services that this process runs, as in "registry, dns".
func (s *Server) Names() string {
	var names []string
	for _, each := range s.Services {
		names = append(names, each.Name)
	}
	return strings.Join(names, ", ")
}

// WarnIfSilent is for commands that boot hosts, and may end before those have pulled an image.
func WarnIfSilent(ctx context.Context, assets workflow.Assets) {
	spec, _ := assets.Inputs.Spec() // without one there are no services
	var names []string
	for _, each := range (&Server{assets: assets, spec: spec}).services() {
		if !each.answers(ctx) {
			names = append(names, each.Name)
		}
	}
	if len(names) > 0 {
		assets.Warnf("The hosts need the site's %s, which do not answer on %s; run `bareboot site serve` there",
			strings.Join(names, ", "), spec.Server().Address)
	}
}
