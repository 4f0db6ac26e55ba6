package day1

import (
	"cmp"
	"encoding/json"
	"net/url"

	"github.com/bareboot/bareboot/internal/format/initrdnet"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// Host is what the service is told of one host before it installs it.
type Host struct {
	Name string   `json:"name"`
	MACs []string `json:"macs"`
	// InstallerArgs are for coreos-installer. They may hold an initrdnet.RealName.
	InstallerArgs []string `json:"installerArgs,omitempty"`
	// Ignition is merged into the host's config.
	Ignition json.RawMessage `json:"ignition,omitempty"`
	// NeedsLocalDisk is set with the arguments for Tang: beside an ip=, the service leaves out that of an iSCSI disk.
	NeedsLocalDisk bool `json:"needsLocalDisk,omitempty"`
}

// Hosts returns the settings of each host that has any of its own.
func Hosts(s site.Spec) (hosts []Host, err error) {
	for _, each := range s.Hosts {
		host, err := ForHost(s, each)
		if err != nil {
			return nil, err
		}
		if len(host.InstallerArgs)+len(host.Ignition) > 0 {
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}

// ForHost adds its role's settings to those of an added host, if its cluster has no MachineConfig with them.
func ForHost(s site.Spec, host site.Host) (Host, error) {
	arguments, partitions := collect(s.Settings, func(entry config.NodeSettings) bool {
		if entry.Hostname == "" {
			return s.Cluster.LacksRoleSettings && entry.AppliesTo(cmp.Or(host.Role, config.RoleWorker), "")
		}
		return entry.AppliesTo("", host.Name)
	})
	network, err := tangArguments(s.Settings.DiskEncryption, host)
	if err != nil {
		return Host{}, hint.Errorf("%s could not reach Tang at its second boot: %w", host.Label(), err).
			WithHint("reach Tang through a NIC, a bond or a VLAN")
	}
	settings := Host{Name: host.Label(), MACs: host.ID().MACs, NeedsLocalDisk: len(network) > 0}
	for _, argument := range append(network, arguments...) {
		settings.InstallerArgs = append(settings.InstallerArgs, "--append-karg", argument)
	}
	if !s.Cluster.LacksRoleSettings {
		partitions = withFillingOfRole(partitions, s.Settings, cmp.Or(host.Role, config.RoleWorker))
	}
	var files []object
	if len(network) > 0 {
		files = []object{{"path": ownProfilesFile, "mode": 0o644, "contents": object{"source": "data:," + url.PathEscape(ownProfiles)}}}
	}
	if len(partitions)+len(files) > 0 {
		settings.Ignition, _ = json.Marshal(ignitionConfig(partitions, firstHostNumber, files)) // all is plain
	}
	return settings, nil
}

const (
	ownProfilesFile = "/etc/NetworkManager/conf.d/20-bareboot-own-profiles.conf"
	ownProfiles     = `# The initramfs's profiles only reach Tang. Kept, they would hide the node's MTU, search domains and routes.
[device-bareboot]
keep-configuration=no
allowed-connections=except:origin:nm-initrd-generator
`
)

// tangArguments is empty for plain DHCP, which the initramfs does by itself.
func tangArguments(encryption *config.DiskEncryption, host site.Host) ([]string, error) {
	if !encryption.Covers(host.Role) || encryption.Mode != config.EncryptionTang || host.NetworkConfig == nil {
		return nil, nil
	}
	var peers []string
	for _, server := range encryption.Servers {
		if address, err := url.Parse(server.URL); err == nil {
			peers = append(peers, address.Hostname())
		}
	}
	macs := map[string]string{}
	for _, nic := range host.NICs {
		macs[nic.Name] = string(nic.MAC)
	}
	return initrdnet.Arguments(host.Network, macs, peers)
}
