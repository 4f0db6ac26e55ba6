package discover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// AddNodes adds a sheet's new hosts to nodes-config.yaml and bmc.yaml. The sheet may still list the installed ones.
func AddNodes(ctx context.Context, options workflow.Options, request Request) (Result, error) {
	if err := request.recallNetwork(options.Dir); err != nil {
		return Result{}, err
	}
	d, err := begin(options, request)
	if err != nil {
		return Result{}, err
	}
	var nodes config.NodesConfig
	var bmcs config.BMCConfig
	if err := errors.Join(d.decode(config.NodesConfigFile, &nodes), d.decode(config.BMCFile, &bmcs)); err != nil {
		return Result{}, err
	}
	d.fallbackTrust = bmcs.Defaults
	listed := map[string]string{}
	for _, host := range bmcs.Hosts {
		listed[strings.ToLower(host.Hostname)] = config.BMCFile
	}
	for _, host := range nodes.Hosts {
		listed[strings.ToLower(host.Hostname)] = config.NodesConfigFile
	}
	d.cluster.Hosts = slices.DeleteFunc(d.cluster.Hosts, func(host sheet.Host) bool { return !d.isNew(host, listed) })
	if err := d.sheet.Err(); err != nil || len(d.cluster.Hosts) == 0 {
		return Result{Files: []string{}, Confirm: d.Confirm}, err
	}
	hosts, err := d.hosts(ctx)
	if err != nil {
		return Result{}, err
	}
	for _, host := range hosts {
		d.refuseInstalledServer(host)
	}
	if err := d.sheet.Err(); err != nil {
		return Result{}, err
	}
	return d.write(ctx, func() ([]config.File, error) { return d.merge(hosts) })
}

// present returns a file of the directory, or nil.
func (d *discovery) present(name string) ([]byte, error) {
	text, err := yamldoc.ReadText(assetdir.Path(d.options.Dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// decode takes what it can: merge reports a file that is wrong.
func (d *discovery) decode(name string, into any) error {
	text, err := d.present(name)
	documents, _ := yamldoc.Parse(text)
	for _, document := range documents {
		document.Decode(into)
	}
	return err
}

func (d *discovery) isNew(host sheet.Host, listed map[string]string) bool {
	hasName := func(other site.Host) bool { return strings.EqualFold(other.Name, host.Hostname) }
	switch file := listed[host.Hostname]; {
	case slices.ContainsFunc(d.installed.Hosts, hasName):
		d.options.Infof("Skipping %s, which is a host of the install", host.Hostname)
	case host.Role != "" && host.Role != config.RoleWorker:
		d.sheet.Fail(host.Line, d.sheet.Title(sheet.Role), "only workers can be added, and this is no host of the directory's install",
			"list only the new hosts, which are erased; write a master's replacement in "+config.NodesConfigFile+" by hand")
	case file != "" && !d.isForced:
		d.options.Infof("Skipping %s, which is in %s already; %s replaces its entries", host.Hostname, file, option.Force)
	default:
		return true
	}
	return false
}

// refuseInstalledServer finds a running host under a new name.
func (d *discovery) refuseInstalledServer(host configs.Host) {
	for _, other := range d.installed.Hosts {
		if slices.ContainsFunc(other.NICs, func(nic site.NIC) bool { return slices.Contains(host.MACs, string(nic.MAC)) }) {
			d.sheet.Fail(host.Line, d.sheet.Title(sheet.MAC), fmt.Sprintf("this server is the installed host %q", other.Name),
				"correct its MAC and its BMC, or remove the row")
		}
		for _, address := range host.Static() {
			if slices.Contains(other.Addresses, address.IP) {
				d.sheet.Fail(host.Line, d.sheet.TitleFor(sheet.IP, address.IP.Is6()),
					fmt.Sprintf("%s is the address of the installed host %q", address.IP, other.Name), "use a free one")
			}
		}
	}
	for _, address := range host.Static() {
		if slices.Contains(d.installed.Cluster.VIPs(), address.IP) {
			d.sheet.Fail(host.Line, d.sheet.TitleFor(sheet.IP, address.IP.Is6()),
				address.IP.String()+" is a VIP of the cluster", "use a free one")
		}
	}
}

// merge returns the files that change, unless they would have an error.
func (d *discovery) merge(hosts []configs.Host) (changed []config.File, err error) {
	withBMC := slices.DeleteFunc(slices.Clone(hosts), func(host configs.Host) bool { return host.BMC == "" })
	merged, added := fstest.MapFS{}, map[string][]configs.Host{config.NodesConfigFile: hosts, config.BMCFile: withBMC}
	for _, name := range []string{config.NodesConfigFile, config.BMCFile} {
		text, err := d.present(name)
		if err != nil {
			return nil, err
		}
		if name == config.BMCFile {
			text, err = configs.AddBMCs(text, withBMC, d.Trust)
		} else {
			text, err = configs.AddNodes(text, hosts)
		}
		if err != nil {
			return nil, hint.Errorf("cannot add to %s: %w", assetdir.Path(d.options.Dir, name), err).
				WithHint("correct what `bareboot agent validate` reports, or move the file away")
		}
		merged[name] = &fstest.MapFile{Data: text}
		if len(added[name]) > 0 {
			changed = append(changed, config.File{Name: name, Data: text})
		}
	}
	var problems config.Diagnostics
	for _, found := range site.LoadNodes(merged, config.SingleNode{}).Validate(version.Version{}) {
		if found.Severity == config.SeverityError || found.Check == "duplicate-address" {
			traced, _ := d.sheet.Trace(found, linesIn(merged[found.File], added[found.File]))
			traced.Severity = config.SeverityError
			problems = append(problems, traced)
		}
	}
	return changed, d.options.Report(problems)
}

// linesIn returns the row of each host of a file that ends with the added ones, and 0 for the others.
func linesIn(file *fstest.MapFile, added []configs.Host) []int {
	if file == nil {
		return nil
	}
	var list struct {
		Hosts []any `json:"hosts"`
	}
	documents, _ := yamldoc.Parse(file.Data)
	for _, document := range documents {
		document.Decode(&list)
	}
	lines := make([]int, max(len(list.Hosts)-len(added), 0))
	for _, host := range added {
		lines = append(lines, host.Line)
	}
	return lines
}
