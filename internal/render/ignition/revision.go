package ignition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	revisionFile      = "/etc/bareboot/revision.json"
	assistedDirectory = "/etc/assisted/"
)

// updatedDirectories and updatedVariables are what update.sh replaces on the rendezvous host.
var (
	updatedDirectories = []string{manifestsDirectory, extraManifestsDirectory, hostConfigDirectory, hostnamesDirectory}
	updatedVariables   = []string{"EXPECTED_HOSTS", "ALL_HOSTS_DESCRIBED", "HAS_OVERRIDES", "HW_VALIDATOR_REQUIREMENTS"}
	variableFiles      = []string{"/etc/bareboot/settings", "/etc/bareboot/service.env"}
)

// shownSettings are those whose values are short, and never secret.
var shownSettings = []string{
	"networking.machineNetwork", "networking.clusterNetwork", "networking.serviceNetwork", "networking.networkType", "platformType",
	"provisionRequirements", "loadBalancer", "mastersSchedulable", "capabilities", "cpuPartitioningMode", "featureSet", "featureGates",
	"fips", "additionalTrustBundlePolicy",
}

// WithRevision adds its revision to the whole live system of an install.
// It carries what earlier applies have outdated, which a rendezvous host would otherwise forget when it boots again.
func WithRevision(s site.Site, system Part, outdated []revision.Outdated) Part {
	set, err := manifests.ForInstall(s)
	if err != nil {
		return Part{err: err}
	}
	r := revision.Revision{Format: revision.Format, Settings: clusterSettings(s, set), Hosts: []revision.Host{}}
	maps.Copy(r.Settings, system.imageSettings(s))
	maps.DeleteFunc(r.Settings, func(_, value string) bool { return value == "" })
	for _, host := range s.Hosts {
		r.Hosts = append(r.Hosts, revisionHost(host, s.Cluster.Fencing))
	}
	r.ID, r.Outdated = r.Sum(), revision.KeepOut(outdated, r.Hosts)

	part := newPart()
	text, err := json.Marshal(r)
	part.Files.Secret(revisionFile, text)
	part.err = err
	system = Compose(system, part)
	system.Revision = r
	return system
}

func revisionHost(host site.Host, fencing []config.FencingCredential) revision.Host {
	described := revision.Host{Name: host.Name, Role: host.Role, MACs: host.ID().MACs, Addresses: host.Addresses}
	described.WipeDisks = showWipeDisks(host)
	described.IsFencedByName = host.Name != "" &&
		slices.ContainsFunc(fencing, func(c config.FencingCredential) bool { return c.HostName == host.Name })
	if host.RootDeviceHints != (config.RootDeviceHints{}) {
		described.Hints = strings.Trim(show(host.RootDeviceHints), "{}")
	}
	if host.NetworkConfig != nil {
		macs := map[string]site.MAC{}
		for _, nic := range host.NICs {
			macs[nic.Name] = nic.MAC
		}
		described.Network = revision.Digest(macs, decode(host.NetworkConfig))
	}
	return described
}

// showWipeDisks does not depend on their order.
func showWipeDisks(host site.Host) string {
	const maxShown = 8
	var names []string
	for _, disk := range host.WipeDisks {
		names = append(names, strings.TrimSpace(disk.Serial+" "+strings.Join(disk.WWNs, " ")))
	}
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > maxShown {
		return revision.Digest(names)
	}
	return strings.Join(names, ", ")
}

// unlistedWipeDisks stands for those of the hosts that a revision does not have.
func unlistedWipeDisks(s site.Site) string {
	var entries []string
	for _, host := range s.BMCOnlyHosts {
		if len(host.WipeDisks) > 0 {
			entries = append(entries, fmt.Sprint(host.ID().MACs, showWipeDisks(host)))
		}
	}
	slices.Sort(entries)
	return digestOfAny(entries...)
}

// clusterSettings has all that reaches the cluster through the service.
func clusterSettings(s site.Site, set *ztp.Set) map[string]string {
	spec, live := set.AgentClusterInstall.Spec, set.InfraEnv.Spec
	settings := map[string]string{
		revision.APIVIPs:     cmp.Or(strings.Join(spec.APIVIPs, " "), spec.APIVIP),
		revision.IngressVIPs: cmp.Or(strings.Join(spec.IngressVIPs, " "), spec.IngressVIP),
		revision.NTPSources:  strings.Join(live.AdditionalNTPSources, " "),
		revision.SSHKey:      digestOfAny(spec.SSHPublicKey, live.SSHAuthorizedKey),
		revision.NoProxy:     digestOfAny(spec.Proxy.NoProxy, live.Proxy.NoProxy),
		revision.Proxy:       digestOfAny(spec.Proxy.HTTPProxy, spec.Proxy.HTTPSProxy, live.Proxy.HTTPProxy, live.Proxy.HTTPSProxy),
		"operators.yaml":     digestOfAny(string(set.Operators)),
		"hardwareMinimums":   revision.Digest(s.Settings.HardwareMinimums),
		"fencing":            digestOfAny(fencingSecrets(s)...),
	}
	addKeys(settings, "networking.", spec.Networking)
	spec.APIVIP, spec.APIVIPs, spec.IngressVIP, spec.IngressVIPs = "", nil, "", nil
	spec.SSHPublicKey, spec.Proxy = "", ztp.Proxy{}
	addKeys(settings, "", spec)
	for _, name := range []string{"networking", "clusterDeploymentRef", "imageSetRef"} {
		delete(settings, name)
	}

	overrides := map[string]string{}
	addKeys(overrides, "", json.RawMessage(cmp.Or(set.AgentClusterInstall.Metadata.Annotations[ztp.OverridesAnnotation], "{}")))
	for name, value := range overrides {
		if _, isTaken := settings[name]; isTaken || name == revision.TrustBundle {
			name += " (install-config override)"
		}
		settings[name] = value
	}
	return settings
}

func fencingSecrets(s site.Site) (texts []string) {
	for _, c := range s.Cluster.Fencing {
		texts = append(texts, c.HostName, c.MACAddress, c.Address, c.Username, string(c.Password), c.CertificateVerification)
	}
	return texts
}

// addKeys adds each key of an object as a setting.
func addKeys(settings map[string]string, prefix string, object any) {
	keys, _ := decode(object).(map[string]any)
	for key, value := range keys {
		settings[prefix+key] = revision.Digest(value)
		if slices.Contains(shownSettings, prefix+key) {
			settings[prefix+key] = show(value)
		}
	}
}

// imageSettings has the extra manifests, and all that a host reads from its own image.
func (p Part) imageSettings(s site.Site) map[string]string {
	settings := map[string]string{
		revision.Release:         s.Release.Version.String() + " " + s.Release.Image,
		revision.ClusterName:     s.Cluster.Domain(),
		revision.RendezvousIP:    s.Cluster.RendezvousIP.String(),
		revision.PullSecret:      digestOfAny(string(s.Registry.PullSecret)),
		revision.Mirrors:         revision.Digest(p.Files[registriesFile].Data),
		revision.TrustBundle:     digestOfAny(s.Registry.TrustBundle),
		revision.KernelArguments: digestOfAny(p.KernelArgs...),
		revision.UserIgnition:    digestOfAny(p.userConfig.content),
		"nodes":                  digestOfAny(string(p.Files[path.Join(hostConfigDirectory, nodeSettingsFile)].Data)),
		revision.WipeDisks:       unlistedWipeDisks(s),
		revision.Identity:        revision.Digest(p.Files[userHeaderFile].Data),
	}
	// What no other setting stands for counts as the live system's, so that no change goes unseen.
	rest := map[string]string{}
	for name, file := range p.Files {
		switch {
		case path.Dir(name) == extraManifestsDirectory:
			settings[revision.ManifestPrefix+path.Base(name)] = revision.Digest(file.Data)
		case slices.Contains(variableFiles, name):
			fixed, _ := splitVariables(file.Data)
			rest[name] = fixed
		case !isUpdated(name) && !strings.HasPrefix(name, networkDirectory) && !slices.Contains(derivedFiles, name):
			rest[name] = string(file.Data)
		}
	}
	settings[revision.LiveSystem] = revision.Digest(rest)
	return settings
}

// derivedFiles change only with a setting of their own.
var derivedFiles = []string{chronyFile, proxyFile, secretsFile, wipeFile}

func isUpdated(name string) bool {
	return slices.ContainsFunc(updatedDirectories, func(directory string) bool { return strings.HasPrefix(name, directory+"/") })
}

// splitVariables returns the lines that an update leaves alone, and the values of the others.
func splitVariables(text []byte) (fixed string, updated variables) {
	updated = variables{}
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, "="); slices.Contains(updatedVariables, name) {
			updated[name] = strings.TrimSuffix(value, "\n")
		} else {
			fixed += line
		}
	}
	return fixed, updated
}

// Update returns what a rendezvous host that booted another image needs of this one. It leaves out the pull secret.
func (p Part) Update() revision.Update {
	update := revision.Update{Variables: variables{}}
	for _, name := range p.Files.Paths() {
		file := p.Files[name]
		if isUpdated(name) && name != path.Join(manifestsDirectory, ztp.PullSecretFile) {
			update.Files = append(update.Files, revision.File{
				Path: strings.TrimPrefix(name, assistedDirectory), Mode: fmt.Sprintf("%o", file.Mode), Data: file.Data,
			})
		}
	}
	for _, name := range variableFiles {
		_, updated := splitVariables(p.Files[name].Data)
		maps.Copy(update.Variables, updated)
	}
	return update
}

// digestOfAny is empty if all the texts are.
func digestOfAny(texts ...string) string {
	if cmp.Or(texts...) == "" {
		return ""
	}
	return revision.Digest(texts)
}

// decode returns a value as plain maps and slices, which encode with sorted keys.
func decode(value any) (plain any) {
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &plain)
	return plain
}

var flowStyle = strings.NewReplacer(`":`, ": ", `,"`, ", ", `},{`, "}, {", `"`, "")

// show returns a value as one line of YAML would have it.
func show(value any) string {
	text, _ := json.Marshal(decode(value))
	return flowStyle.Replace(string(text))
}
