package initialize

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/discover"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	pullSecretFile = "pull-secret.json"
	// okdPullSecret is the stand-in of OKD's documentation, since openshift-install takes no config without one.
	okdPullSecret = `{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}`
)

// render reads the BMCs, and makes and validates every file in memory.
func (r *run) render(ctx context.Context) error {
	if !r.request.Rediscover {
		r.survey.Remembered = r.earlier.Inventories
	}
	if err := r.survey.ReadBMCs(ctx, r.sheet.Clusters...); err != nil {
		return err
	}
	if err := r.renderShared(); err != nil {
		return err
	}
	for _, cluster := range r.sheet.Clusters {
		rendered, err := r.renderCluster(cluster)
		if err != nil {
			return err
		}
		r.clusters = append(r.clusters, rendered)
	}
	return r.validate(ctx)
}

// put adds a file, unless it has no content.
func put(files render.Files, name string, mode fs.FileMode, data []byte) {
	if len(data) > 0 {
		files[name] = render.File{Data: data, Mode: mode}
	}
}

func (r *run) renderShared() error {
	r.shared = render.Files{}
	if !r.sheet.NamesClusters() {
		return nil
	}
	settings := configs.Settings{Release: r.Release, Bundle: r.answers.Bundle}
	if r.pullSecret != nil {
		settings.PullSecretFile = pullSecretFile
	}
	text, err := configs.SettingsFile(settings)
	put(r.shared, config.SettingsFile, assetdir.Public, text)
	put(r.shared, pullSecretFile, assetdir.Secret, r.pullSecret)
	return err
}

func (r *run) renderCluster(cluster *sheet.Cluster) (clusterFiles, error) {
	hosts, err := r.hostsOf(cluster)
	if err != nil {
		return clusterFiles{}, err
	}
	if rendezvous := discover.RendezvousIP(cluster); len(machineNetworks(cluster)) == 0 {
		title := string(option.RendezvousIP)
		if cluster.Lines[sheet.RendezvousIP] > 0 {
			title = r.sheet.Title(sheet.RendezvousIP)
		}
		r.sheet.Fail(cmp.Or(cluster.Lines[sheet.RendezvousIP], cluster.Hosts[0].Line), title,
			rendezvous.String()+" is in no known subnet of the hosts", "use the address of a master, with its prefix length")
		return clusterFiles{}, r.sheet.Err()
	}
	rendered := clusterFiles{Cluster: cluster, files: render.Files{}}
	install, installMode := r.installOf(cluster), assetdir.Public
	settings := configs.Settings{Release: r.Release, Bundle: r.answers.Bundle, SiteServer: r.answers.SiteServer}
	if cluster.Name != "" {
		rendered.prefix, settings = cluster.Name+"/", configs.Settings{Extends: "../" + config.SettingsFile}
	}
	switch {
	case r.pullSecret == nil:
		install.PullSecret = okdPullSecret
	case cluster.Name == "":
		install.PullSecret, installMode = onOneLine(r.pullSecret), assetdir.Secret
	}
	installText, installErr := configs.InstallConfig(install)
	agentText, agentErr := configs.AgentConfig(configs.Agent{
		Name: install.Name, RendezvousIP: discover.RendezvousIP(cluster), NTPSources: cluster.NTPSources, Hosts: hosts,
		Introduction: []string{
			"The hosts. The one that has the rendezvousIP runs the installer.",
			"A NIC is found by its MAC, so its name here need not be its real one.",
		},
	})
	bmcText, bmcErr := configs.BMCConfig(hosts, r.survey.Trust)
	settingsText, settingsErr := configs.SettingsFile(settings)
	put(rendered.files, config.InstallConfigFile, installMode, installText)
	put(rendered.files, config.AgentConfigFile, assetdir.Public, agentText)
	put(rendered.files, config.BMCFile, assetdir.Secret, bmcText)
	put(rendered.files, config.SettingsFile, assetdir.Public, settingsText)
	return rendered, errors.Join(installErr, agentErr, bmcErr, settingsErr)
}

// hostsOf returns none for a single node without a MAC, which no config can describe.
func (r *run) hostsOf(cluster *sheet.Cluster) ([]configs.Host, error) {
	if r.sheet.Path == "" {
		node := &cluster.Hosts[0]
		node.Hostname = r.nameOf(cluster)
		if len(node.MACs) == 0 {
			r.survey.AskToConfirm("the node uses DHCP, which must give it %s and a hostname, and the installer chooses the disk to erase; "+
				"for a static address, use %s", discover.RendezvousIP(cluster), option.MACAddress)
			return nil, nil
		}
	}
	return r.survey.Hosts(cluster)
}

func (r *run) installOf(cluster *sheet.Cluster) configs.Install {
	return configs.Install{
		Name: r.nameOf(cluster), Domain: cluster.Domain, Architecture: arch.OCI(r.architecture()),
		Masters:  countRole(cluster, config.RoleMaster),
		Arbiters: countRole(cluster, config.RoleArbiter),
		Workers:  countRole(cluster, config.RoleWorker),

		MachineNetworks: machineNetworks(cluster),
		ClusterNetworks: r.chooseNetworks(cluster, clusterNetworks),
		ServiceNetworks: r.chooseNetworks(cluster, serviceNetworks),
		APIVIPs:         cluster.APIVIPs, IngressVIPs: cluster.IngressVIPs,

		Mirrors: r.mirrors.Merge(), TrustBundle: r.answers.TrustBundle, SSHKey: r.answers.SSHKey,
	}
}

// onOneLine leaves what is not JSON to validation.
func onOneLine(secret []byte) config.Secret {
	var line bytes.Buffer
	_ = json.Compact(&line, []byte(pullsecret.Normalize(string(secret))))
	return config.Secret(cmp.Or(line.String(), string(secret)))
}
