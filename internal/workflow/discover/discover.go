// Package discover writes agent-config.yaml and bmc.yaml from a sheet of hosts and their BMCs' inventories.
package discover

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/suggest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// Request names the sheet, and has the settings that apply to all its hosts.
type Request struct {
	// Sheet is the path of the CSV file.
	Sheet string
	Network
	RendezvousIP string
	NTPSources   []string
	// CAFile, Insecure and LegacyTLS are the TLS settings for the BMCs.
	CAFile              string
	Insecure, LegacyTLS bool
	// Force replaces files that exist.
	Force bool
}

// Result lists the files that were written, and the guesses that the user should confirm.
type Result struct {
	Files   []string `json:"files"`
	Confirm []string `json:"confirm"`
}

// discovery is one run.
type discovery struct {
	Request
	options workflow.Options
	// cluster has only what the user's files state.
	cluster site.Cluster
	rows    []inventoriedRow
	confirm []string
}

// Run writes both files, or neither. A sheet without BMCs gives no bmc.yaml.
func Run(ctx context.Context, options workflow.Options, request Request) (Result, error) {
	options = options.WithDefaults()
	rows, err := readSheet(request.Sheet, options.Warnf)
	if err != nil {
		return Result{}, err
	}
	if err := request.validate(); err != nil {
		return Result{}, err
	}
	if request.CAFile != "" {
		request.CAFile, err = filepath.Abs(request.CAFile)
		if err != nil {
			return Result{}, err
		}
	}
	d := &discovery{Request: request, options: options, confirm: []string{}}
	names := []string{config.AgentConfigFile}
	if slices.ContainsFunc(rows, func(r row) bool { return r.bmc != "" }) {
		names = append(names, config.BMCFile)
	}
	if err := d.refuseToOverwrite(names); err != nil {
		return Result{}, err
	}
	if err := d.loadCluster(); err != nil {
		return Result{}, err
	}
	if err := d.readInventories(ctx, rows); err != nil {
		return Result{}, err
	}
	agentConfig, err := d.agentConfig()
	if err != nil {
		return Result{}, err
	}
	return d.write(ctx, names, map[string]mapping{config.AgentConfigFile: agentConfig, config.BMCFile: d.bmcConfig()})
}

var bondModes = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb"}

func (r Request) validate() error {
	for _, each := range []struct {
		name      option.Name
		addresses []string
	}{
		{option.Gateway, []string{r.Gateway}},
		{option.DNS, r.DNS},
		{option.RendezvousIP, []string{r.RendezvousIP}},
	} {
		for _, text := range each.addresses {
			if _, err := netip.ParseAddr(text); err != nil && text != "" {
				return hint.Errorf("%s: invalid IP address %q", each.name, text).WithHint("write it as in 192.0.2.1")
			}
		}
	}
	switch {
	case r.VLAN < 0 || r.VLAN > 4094:
		return hint.Errorf("%s: invalid VLAN id %d", option.VLAN, r.VLAN).WithHint("use 1 to 4094")
	case r.PrefixLength < 0 || r.PrefixLength > 128:
		return hint.Errorf("%s: invalid prefix length %d", option.PrefixLength, r.PrefixLength).WithHint("use 24 for 255.255.255.0")
	case r.Bond != "" && !slices.Contains(bondModes, r.Bond):
		return hint.Errorf("%s: invalid bond mode %q", option.Bond, r.Bond).WithHint("%s", suggest.Remedy(r.Bond, bondModes))
	case r.Bond == "" && len(r.Ports) > 1:
		return hint.Errorf("%s names several ports, which need a bond", option.Ports).WithHint("use %s with its mode", option.Bond)
	case r.Insecure && r.CAFile != "":
		return hint.Errorf("%s and %s contradict each other", option.Insecure, option.CAFile).WithHint("use only one")
	}
	return nil
}

// loadCluster takes what it can from the directory's files, which may be missing or unfinished.
func (d *discovery) loadCluster() error {
	state, err := assetdir.ReadState(d.options.Dir)
	if err != nil {
		return err
	}
	inputs := site.Load(site.Dir(d.options.Dir), state.Generated)
	spec, _ := inputs.Spec() // validation reports the files' errors
	d.cluster = spec.Cluster
	// The default network says nothing about this site. A field that was not written has its parent's position.
	const networks = "networking.machineNetwork"
	if inputs.Position(config.InstallConfigFile, networks+"[0].cidr") == inputs.Position(config.InstallConfigFile, networks) {
		d.cluster.MachineNetworks = nil
	}
	return nil
}

// askToConfirm adds a guess to the result, once. It may name options, so it must not go into a file.
func (d *discovery) askToConfirm(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.confirm, text) {
		d.confirm = append(d.confirm, text)
	}
}

func (d *discovery) refuseToOverwrite(names []string) error {
	for _, name := range names {
		path := assetdir.Path(d.options.Dir, name)
		if _, err := os.Lstat(path); err == nil && !d.Force {
			return hint.Errorf("%s exists, and was not changed", path).WithHint("move it away, or use %s to replace it", option.Force)
		}
	}
	return nil
}

func (d *discovery) write(ctx context.Context, names []string, documents map[string]mapping) (Result, error) {
	dir, err := d.options.OpenDir(ctx)
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	// A file may have appeared while the BMCs were read.
	if err := d.refuseToOverwrite(names); err != nil {
		return Result{}, err
	}
	result := Result{Confirm: d.confirm}
	for _, name := range names {
		text, err := encode(documents[name])
		if err != nil {
			return Result{}, err
		}
		if err := dir.Write(name, text, assetdir.Secret); err != nil {
			return Result{}, err
		}
		result.Files = append(result.Files, dir.Path(name))
	}
	return result, dir.Commit()
}
