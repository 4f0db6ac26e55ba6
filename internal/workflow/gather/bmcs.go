package gather

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// addBMCs adds a recording of each BMC. It is named by its place in bmc.yaml, since the host's name is not to be sent.
func (a *archive) addBMCs(ctx context.Context, options workflow.Options) (hasAnswered bool, err error) {
	servers, err := listBMCs(options)
	if err != nil {
		return false, err
	}
	var answered atomic.Bool
	var group errgroup.Group
	group.SetLimit(maxParallelHosts)
	for i, server := range servers {
		group.Go(func() error {
			bmc := server.Controller
			what := "the BMC of " + cmp.Or(bmc.Hostname, bmc.MACAddress)
			endpoint, err := options.Endpoint(bmc)
			if err != nil {
				a.addFailure(what, err)
				return nil
			}
			name := fmt.Sprintf("bmc/%d.json", i+1)
			options.Infof("Recording %s as %s", what, name)
			recording, problems := redfish.Record(ctx, endpoint, bmc.Hostname)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			for _, problem := range problems {
				a.addFailure(what, problem)
			}
			answered.CompareAndSwap(false, len(recording.Replies) > 0)
			// The archive's mask would break the JSON at a password such as "true".
			a.addUnmasked(name, recording.String())
			return nil
		})
	}
	err = group.Wait()
	return answered.Load(), err
}

// listBMCs returns every entry of bmc.yaml with its defaults, whatever the other files have or lack.
func listBMCs(options workflow.Options) ([]config.Server, error) {
	loaded := config.Load(options.Dir, config.Sources{})
	isOther := func(d config.Diagnostic) bool { return d.File != config.BMCFile || d.Severity != config.SeverityError }
	if err := options.Report(slices.DeleteFunc(loaded.Validate(version.Version{}), isOther)); err != nil {
		return nil, err
	}
	var file config.BMCConfig
	text, _ := yamldoc.ReadText(assetdir.Path(options.Dir, config.BMCFile)) // Validate has reported all but a missing file
	if documents, _ := yamldoc.Parse(text); len(documents) > 0 {
		documents[0].Decode(&file)
	}
	if len(file.Hosts) == 0 {
		return nil, hint.Errorf("there is no BMC to record: %s is missing, or lists no hosts", assetdir.Path(options.Dir, config.BMCFile)).
			WithHint("write it as in `hosts: [{hostname: server-1, address: 192.0.2.10, username: root, passwordEnv: BMC_PASSWORD}]`")
	}
	loaded.Hosts = nil
	for _, entry := range file.Hosts {
		mac := macaddr.Normalize(entry.MACAddress)
		loaded.Hosts = append(loaded.Hosts, config.Host{Hostname: entry.Hostname, Interfaces: []config.Interface{{MACAddress: mac}}})
	}
	servers := loaded.Servers()
	for i, entry := range file.Hosts {
		// Validation finds this only for a host that a config lists.
		if servers[i].Controller.Address != entry.Address {
			return nil, hint.Errorf("%s: hosts[%d] has the hostname of an earlier entry", config.BMCFile, i).WithHint("give each its own")
		}
	}
	return servers, nil
}
