package initialize

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"testing/fstest"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// validate fails on all that a strict validation of the written files would, and blames the cell or the option.
func (r *run) validate(ctx context.Context) error {
	var found config.Diagnostics
	isSeen := map[config.Diagnostic]bool{}
	for _, cluster := range r.clusters {
		inputs, err := r.inputsOf(cluster)
		if err != nil {
			return err
		}
		for _, d := range workflow.ValidateFor(inputs, r.Release, r.version()) {
			if d.Severity == config.SeverityWarning && r.Skips(d.Check) {
				continue
			}
			if d.WillFail {
				d.Severity = config.SeverityError
			}
			if d = r.trace(cluster, d); !isSeen[d] {
				isSeen[d] = true
				found = append(found, d)
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return r.Report(found)
}

// inputsOf puts the shared files in the cluster's own directory, which no path may leave in memory.
func (r *run) inputsOf(cluster clusterFiles) (site.Inputs, error) {
	all := maps.Clone(cluster.files)
	maps.Copy(all, r.shared)
	files := fstest.MapFS{}
	for name, file := range all {
		files[name] = &fstest.MapFile{Data: file.Data}
	}
	inputs := site.Load(files, assetdir.Generated{})
	if r.answers.SiteServer == "" {
		return inputs, nil
	}
	return workflow.Supplied(r.Options, inputs)
}

// sourceOfField is searched for the start of a field's path. A value comes from its column if the sheet states it, or else from its option.
var sourceOfField = []struct {
	start  string
	column sheet.Column
	option option.Name
}{
	{"metadata.name", sheet.ClusterName, option.ClusterName},
	{"baseDomain", sheet.Domain, option.Domain},
	{"platform.baremetal.apiVIPs", sheet.APIVIP, option.APIVIPs},
	{"platform.baremetal.ingressVIPs", sheet.IngressVIP, option.IngressVIPs},
	{"rendezvousIP", sheet.RendezvousIP, option.RendezvousIP},
	{"additionalNTPSources", sheet.NTP, option.NTPSources},
	{"networking", sheet.IP, ""},
	{"controlPlane", sheet.Role, ""},
	{"arbiter", sheet.Role, ""},
	{"compute", sheet.Role, ""},
	{"pullSecret", "", option.PullSecret},
	{"sshKey", "", option.SSHKey},
	{"imageDigestSources", "", option.Mirrors},
	{"additionalTrustBundle", "", option.RegistryCA},
	{"release", "", option.Release},
	{"bundle", "", option.Bundle},
	{"siteServer", "", option.SiteServer},
}

// trace moves a problem from a file that does not exist yet to where its value came from.
func (r *run) trace(cluster clusterFiles, d config.Diagnostic) config.Diagnostic {
	var lines []int
	for _, host := range cluster.Hosts {
		if d.File != config.BMCFile || host.BMC != "" {
			lines = append(lines, host.Line)
		}
	}
	if traced, ok := r.sheet.Trace(d, lines); ok {
		return traced
	}
	firstRow := cluster.Hosts[0].Line
	d.Position = config.Position{File: r.sheet.Path, Line: firstRow}
	for _, source := range sourceOfField {
		if !strings.HasPrefix(d.Field, source.start) {
			continue
		}
		isInSheet := source.option == "" || cluster.Lines[source.column] > 0 || source.column == sheet.ClusterName && cluster.Name != ""
		if isInSheet {
			d.Line, d.Field = cmp.Or(cluster.Lines[source.column], firstRow), r.sheet.Title(source.column)
		} else {
			d.Position, d.Field = config.Position{}, string(source.option)
		}
		break
	}
	return d
}
