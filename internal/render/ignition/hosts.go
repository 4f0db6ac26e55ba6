package ignition

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/lazy"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	hostConfigDirectory = "/etc/assisted/hostconfig"
	hostnamesDirectory  = "/etc/assisted/hostnames"
	fencingFile         = "fencing-credentials.yaml"
	// nodeSettingsFile is no directory, so the client passes over it.
	nodeSettingsFile = "node-settings.json"
)

// hostsPart has each host's name, role, disk hints and fencing credentials, all found by MAC.
func hostsPart(s site.Site) Part {
	part := newPart("bareboot-hostname.service")
	for i, host := range s.Hosts {
		directory := part.hostDirectory(host, i)
		var macs strings.Builder
		for _, nic := range host.NICs {
			fmt.Fprintln(&macs, nic.MAC)
			if host.Name != "" {
				part.Files.Public(hostnamesDirectory+"/"+string(nic.MAC), []byte(host.Name))
			}
		}
		part.Files.Public(directory+"/mac_addresses", []byte(macs.String()))
		if host.Role != "" {
			part.Files.Public(directory+"/role", []byte(host.Role))
		}
		if host.RootDeviceHints != (config.RootDeviceHints{}) {
			part.addSecretYAML(directory+"/root-device-hints.yaml", host.RootDeviceHints)
		}
		part.addFencing(s, directory, func(c config.FencingCredential) bool {
			return c.HostName == "" && host.HasMAC(site.NewMAC(c.MACAddress))
		})
	}
	part.addFencing(s, hostConfigDirectory, func(c config.FencingCredential) bool { return c.HostName != "" })
	return Compose(part, nodeSettingsPart(s))
}

// nodeSettingsPart has the kernel arguments and partitions of single hosts, which node-settings.sh gives to the service.
func nodeSettingsPart(s site.Site) Part {
	part := newPart()
	hosts, err := day1.Hosts(s.Spec)
	if part.err = err; len(hosts) > 0 {
		text, _ := json.Marshal(object{"hosts": hosts}) // all is plain
		part.Files.Public(path.Join(hostConfigDirectory, nodeSettingsFile), text)
	}
	return part
}

var plainName = lazy.Regexp(`^\w[\w.-]{0,252}$`)

// hostDirectory is named after the host, unless that is not a file name or is taken.
func (p *Part) hostDirectory(host site.Host, index int) string {
	name := fmt.Sprint("host-", index)
	if plainName().MatchString(host.Name) && host.Name != fencingFile && host.Name != nodeSettingsFile {
		name = host.Name
	}
	for p.Files[path.Join(hostConfigDirectory, name, "mac_addresses")].Data != nil {
		name = fmt.Sprint(name[:min(len(name), 200)], "-", index)
	}
	return path.Join(hostConfigDirectory, name)
}

// fencingCredential has the spelling of agent-installer-client, which parses it strictly.
type fencingCredential struct {
	Hostname                string        `json:"hostname,omitempty"`
	MACAddress              string        `json:"macaddress,omitempty"`
	Username                string        `json:"username"`
	Password                config.Secret `json:"password"`
	Address                 string        `json:"address"`
	CertificateVerification string        `json:"certificateVerification,omitempty"`
}

func (p *Part) addFencing(s site.Site, directory string, belongs func(config.FencingCredential) bool) {
	var credentials []fencingCredential
	for _, c := range s.Cluster.Fencing {
		if !belongs(c) {
			continue
		}
		if c.HostName != "" {
			c.MACAddress = ""
		}
		credentials = append(credentials, fencingCredential{
			c.HostName, c.MACAddress, c.Username, c.Password, c.Address, c.CertificateVerification,
		})
	}
	if len(credentials) > 0 {
		p.addSecretYAML(path.Join(directory, fencingFile), object{"credentials": credentials})
	}
}

func (p *Part) addSecretYAML(path string, value any) {
	text, err := yaml.Marshal(value)
	p.Files.Secret(path, text)
	p.err = errors.Join(p.err, err)
}
