package siteserver

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/server/dnsserver"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

func dnsConfig(assets workflow.Assets) dnsserver.Config {
	assets.OnDiagnostic = func(config.Diagnostic) {}
	spec, _ := assets.Inputs.Spec() // the caller has checked it
	toAdd, _ := assets.NodesToAdd() // the commands that add them report its errors
	return dnsserver.Config{
		Domain: spec.Cluster.Domain(), Records: sitefiles.Records(spec, append(toAdd, assets.AddedNodes()...)),
		Forwarders: spec.Server().Forwarders, Networks: spec.Cluster.MachineNetworks,
	}
}

var pollInterval = 2 * time.Second

// followEdits keeps the records up to date, as when a node is added or `apply` changes a VIP. A file with errors changes none.
func (s *Server) followEdits(server *dnsserver.Server) {
	files := slices.Concat(site.ConfigFiles, site.ManifestFiles, []string{config.SettingsFile, config.NodesConfigFile, assetdir.StateFile})
	options := s.assets.Options
	options.Logger = slog.New(slog.DiscardHandler)
	var last map[string]string
	for wait.Sleep(s.ctx, pollInterval) == nil {
		now := site.Checksums(site.Dir(options.Dir), files...)
		if maps.Equal(now, last) {
			continue
		}
		last = now
		assets := workflow.LoadLeniently(options)
		if err := refuseErrors(assets); err != nil {
			s.assets.Warnf("DNS keeps its earlier records: %v", err)
			continue
		}
		server.Load(dnsConfig(assets))
	}
}
