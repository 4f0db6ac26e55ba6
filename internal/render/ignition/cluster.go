package ignition

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/pkg/config"
)

// addManifests adds what agent-installer-client registers.
func (s *System) addManifests(files Files) error {
	manifests, err := s.Manifests.ClusterManifests()
	if err != nil {
		return err
	}
	for _, file := range manifests {
		files.secret("/etc/assisted/manifests/"+file.Name, file.Data)
	}
	s.addExtraManifests(files)
	if s.Config.Agent.APIVersion == "" {
		return nil
	}
	// This copy is for people who look into a host, so it needs no BMC.
	agentConfig := *s.Config.Agent
	agentConfig.Hosts = slices.Clone(agentConfig.Hosts)
	for i := range agentConfig.Hosts {
		agentConfig.Hosts[i].BMC = config.BMC{}
	}
	return files.secretYAML("/etc/assisted/manifests/"+config.AgentConfigFile, agentConfig)
}

// addExtraManifests adds the user's, and one for sourcePolicy, which the service drops.
func (s *System) addExtraManifests(files Files) {
	const folder = "/etc/assisted/extra-manifests/"
	usersBlocks := map[string]bool{}
	for _, file := range s.Manifests.Extra {
		files.secret(folder+file.Name, file.Data)
		maps.Copy(usersBlocks, mirror.Blocks(file.Data))
	}
	if set := s.Manifests.Mirrors.ClusterSet(usersBlocks); set != nil && s.Joining == nil && s.Release.Version.HasDigestMirrorSet() {
		files.secret(folder+mirror.SetFile, set)
	}
}

func (f Files) secretYAML(path string, value any) error {
	text, err := yaml.Marshal(value)
	f.secret(path, text)
	return err
}

const hostconfig = "/etc/assisted/hostconfig"

var plainName = regexp.MustCompile(`^\w[\w.-]{0,252}$`)

func (s *System) addNetworks(files Files) {
	for name, content := range s.Networks {
		files.secret("/etc/assisted/network/"+name, content)
	}
}

// addHosts adds each host's name, role and disk hints, all found by MAC.
func (s *System) addHosts(files Files) error {
	for i, host := range s.Config.Hosts {
		folder := hostFolder(files, host, i)
		var macs strings.Builder
		for _, card := range host.Interfaces {
			macs.WriteString(card.MACAddress + "\n")
			if host.Hostname != "" {
				files.public("/etc/assisted/hostnames/"+card.MACAddress, []byte(host.Hostname))
			}
		}
		files.public(folder+"/mac_addresses", []byte(macs.String()))
		if host.Role != "" {
			files.public(folder+"/role", []byte(host.Role))
		}
		if host.RootDeviceHints != (config.RootDeviceHints{}) {
			if err := files.secretYAML(folder+"/root-device-hints.yaml", host.RootDeviceHints); err != nil {
				return err
			}
		}
		if err := s.addFencing(files, folder, func(c config.FencingCredential) bool { return c.HostName == "" && host.HasMAC(c.MACAddress) }); err != nil {
			return err
		}
	}
	return s.addFencing(files, hostconfig, func(c config.FencingCredential) bool { return c.HostName != "" })
}

// hostFolder is named after the host, unless that is no file name or is taken.
func hostFolder(files Files, host config.Host, index int) string {
	name := fmt.Sprint("host-", index)
	if plainName.MatchString(host.Hostname) && host.Hostname != fencingFile {
		name = host.Hostname
	}
	for files[path.Join(hostconfig, name, "mac_addresses")].Data != nil {
		name = fmt.Sprint(name[:min(len(name), 200)], "-", index)
	}
	return path.Join(hostconfig, name)
}

const fencingFile = "fencing-credentials.yaml"

// fencingCredential has the client's spelling, which it parses strictly.
type fencingCredential struct {
	Hostname                string        `json:"hostname,omitempty"`
	MACAddress              string        `json:"macaddress,omitempty"`
	Username                string        `json:"username"`
	Password                config.Secret `json:"password"`
	Address                 string        `json:"address"`
	CertificateVerification string        `json:"certificateVerification,omitempty"`
}

func (s *System) fencing() []config.FencingCredential {
	return cmp.Or(s.Config.Install.ControlPlane.Fencing, &config.Fencing{}).Credentials
}

func (s *System) addFencing(files Files, folder string, belongs func(config.FencingCredential) bool) error {
	var credentials []fencingCredential
	for _, c := range s.fencing() {
		if !belongs(c) {
			continue
		}
		if c.HostName != "" {
			c.MACAddress = ""
		}
		credentials = append(credentials, fencingCredential{c.HostName, c.MACAddress, c.Username, c.Password, c.Address, c.CertificateVerification})
	}
	if len(credentials) == 0 {
		return nil
	}
	return files.secretYAML(path.Join(folder, fencingFile), map[string]any{"credentials": credentials})
}
