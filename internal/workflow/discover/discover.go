// Package discover turns a sheet of hosts, and their BMCs' inventories, into the files that list them.
package discover

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// Result lists the files that were written, and the guesses that the user should confirm.
type Result struct {
	Files   []string `json:"files"`
	Confirm []string `json:"confirm"`
}

// discovery is one run for the cluster of an asset directory.
type discovery struct {
	*Survey
	isForced bool
	state    assetdir.State
	// installed has only what the user's files state.
	installed site.Spec
	cluster   *sheet.Cluster
}

// Run writes agent-config.yaml and bmc.yaml, or neither. A sheet without BMCs gives no bmc.yaml.
func Run(ctx context.Context, options workflow.Options, request Request) (Result, error) {
	d, err := begin(options, request)
	if err != nil {
		return Result{}, err
	}
	names := []string{config.AgentConfigFile}
	if slices.ContainsFunc(d.cluster.Hosts, func(host sheet.Host) bool { return host.BMC != "" }) {
		names = append(names, config.BMCFile)
	}
	if err := d.refuseToOverwrite(names); err != nil {
		return Result{}, err
	}
	agent := configs.Agent{Name: d.installed.Cluster.Name, RendezvousIP: RendezvousIP(d.cluster), NTPSources: d.cluster.NTPSources}
	if agent.Hosts, err = d.hosts(ctx); err != nil {
		return Result{}, err
	}
	if !agent.RendezvousIP.IsValid() {
		d.AskToConfirm("there is no rendezvousIP; set it to the address that DHCP reserves for one control-plane host")
	}
	return d.write(ctx, func() (files []config.File, err error) {
		// A file may have appeared while the BMCs were read.
		if err := d.refuseToOverwrite(names); err != nil {
			return nil, err
		}
		files = []config.File{{Name: config.AgentConfigFile}, {Name: config.BMCFile}}
		if files[0].Data, err = configs.AgentConfig(agent); err != nil {
			return nil, err
		}
		files[1].Data, err = configs.BMCConfig(agent.Hosts, d.Trust)
		return files, err
	})
}

// begin reads the sheet, and completes the rows of the directory's cluster.
func begin(options workflow.Options, request Request) (*discovery, error) {
	options = options.WithDefaults()
	rows, err := sheet.ReadInventory(request.Sheet, request.Worksheet, options.Warnf)
	if err != nil {
		return nil, err
	}
	defaults, err := request.Defaults(rows)
	if err != nil {
		return nil, err
	}
	d := &discovery{isForced: request.Force}
	if d.Survey, err = NewSurvey(options, request, rows); err != nil {
		return nil, err
	}
	if err := d.loadDirectory(); err != nil {
		return nil, err
	}
	if err := d.chooseCluster(); err != nil {
		return nil, err
	}
	defaults.Subnets = d.installed.Cluster.MachineNetworks
	rows.Complete(d.cluster, defaults)
	return d, rows.Err()
}

// loadDirectory takes what it can from the directory's files, which may be missing or unfinished.
func (d *discovery) loadDirectory() (err error) {
	if d.state, err = assetdir.ReadState(d.options.Dir); err != nil {
		return err
	}
	inputs := site.Load(site.Dir(d.options.Dir), d.state.Generated)
	d.installed, _ = inputs.Spec() // validation reports the files' errors
	// The default network says nothing about this site. A field that was not written has its parent's position.
	const networks = "networking.machineNetwork"
	if inputs.Position(config.InstallConfigFile, networks+"[0].cidr") == inputs.Position(config.InstallConfigFile, networks) {
		d.installed.Cluster.MachineNetworks = nil
	}
	return nil
}

// chooseCluster never makes one cluster of several.
func (d *discovery) chooseCluster() error {
	clusters, name := d.sheet.Clusters, strings.ToLower(d.installed.Cluster.Name)
	index := slices.IndexFunc(clusters, func(c *sheet.Cluster) bool { return c.Name == name })
	switch {
	case len(clusters) == 1:
		d.cluster = clusters[0]
		if index < 0 && name != "" && d.cluster.Name != "" {
			d.AskToConfirm("the sheet's column %s does not name this directory's cluster, %s; confirm that these are its servers",
				d.sheet.Title(sheet.ClusterName), name)
		}
	case index >= 0:
		d.cluster = clusters[index]
		d.options.Infof("Taking the rows of cluster %s, one of %d in %s", name, len(clusters), d.sheet.Path)
	default:
		return hint.Errorf("%s lists %d clusters, and the %s of %s names none of them",
			d.sheet.Path, len(clusters), config.InstallConfigFile, d.options.Dir).
			WithHint("`bareboot init` writes a directory for each; or use %s with that of one", option.Dir)
	}
	return nil
}

// hosts reads the BMCs. What the sheet leaves open about the network is left to the user.
func (d *discovery) hosts(ctx context.Context) ([]configs.Host, error) {
	if err := d.ReadBMCs(ctx, d.cluster); err != nil {
		return nil, err
	}
	hosts, err := d.Hosts(d.cluster)
	for i := range hosts {
		for _, address := range hosts[i].Static() {
			if address.PrefixLength == 0 {
				address.PrefixLength = usualPrefixLength(address.IP)
				d.AskToConfirm("the prefix length %d is a guess; confirm it, or use %s", address.PrefixLength, option.PrefixLength)
			}
			if len(hosts[i].DNS) == 0 {
				d.AskToConfirm("the hosts have no DNS server; add one, or use %s", option.DNS)
			}
			if !address.Gateway.IsValid() {
				d.AskToConfirm("the hosts have no default route, without which the install fails; add one, or use %s", option.Gateway)
			}
		}
	}
	return hosts, err
}

func usualPrefixLength(address netip.Addr) int {
	if address.Is4() {
		return 24
	}
	return 64
}

// RendezvousIP returns the stated one, or the first static address of a master, or else of a host without a role.
func RendezvousIP(cluster *sheet.Cluster) netip.Addr {
	if cluster.RendezvousIP.IsValid() {
		return cluster.RendezvousIP
	}
	for _, role := range []string{config.RoleMaster, ""} {
		for _, host := range cluster.Hosts {
			if static := host.Static(); host.Role == role && len(static) > 0 {
				return static[0].IP
			}
		}
	}
	return netip.Addr{}
}

func (d *discovery) refuseToOverwrite(names []string) error {
	for _, name := range names {
		path := assetdir.Path(d.options.Dir, name)
		if _, err := os.Lstat(path); err == nil && !d.isForced {
			return hint.Errorf("%s exists, and was not changed", path).WithHint("move it away, or use %s to replace it", option.Force)
		}
	}
	return nil
}

// write calls render while the directory is locked, and leaves out a file without content.
func (d *discovery) write(ctx context.Context, render func() ([]config.File, error)) (Result, error) {
	dir, err := d.options.OpenDir(ctx)
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	files, err := render()
	if err != nil {
		return Result{}, err
	}
	dir.OtherSecrets = d.SheetIfSecret()
	result := Result{Confirm: d.Confirm}
	for _, file := range files {
		if len(file.Data) == 0 {
			continue
		}
		if err := dir.Write(file.Name, file.Data, assetdir.Secret); err != nil {
			return Result{}, err
		}
		result.Files = append(result.Files, dir.Path(file.Name))
	}
	return result, dir.Commit()
}
