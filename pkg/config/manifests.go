package config

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
)

func inManifest(file, fieldPath string) field { return field{path.Join(ztp.Folder, file), fieldPath} }
func inClusterInstall(path string) field      { return inManifest(ztp.AgentClusterInstallFile, path) }
func inInfraEnv(path string) field            { return inManifest(ztp.InfraEnvFile, path) }

func isManifest(file string) bool { return strings.HasPrefix(file, ztp.Folder+"/") }

// readManifests reads cluster-manifests/, and restates it as an InstallConfig
// and Hosts, so that one set of rules checks both forms.
func (c *loader) readManifests() {
	present := map[string]bool{}
	for _, entry := range c.list(ztp.Folder) {
		if name := entry.Name(); slices.Contains(ztp.Files, name) {
			present[name] = true
		}
	}
	if len(present) == 0 && !c.sources.NoCluster {
		return
	}
	set := &ztp.Set{ClusterDeployment: &ztp.ClusterDeployment{}, AgentClusterInstall: &ztp.AgentClusterInstall{}}
	whole := true
	for name, into := range map[string]any{
		ztp.AgentClusterInstallFile: set.AgentClusterInstall, ztp.ClusterDeploymentFile: set.ClusterDeployment,
		ztp.InfraEnvFile: &set.InfraEnv, ztp.PullSecretFile: &set.Secret,
	} {
		remedy := "add it, or remove " + ztp.Folder + "/ to build from " + InstallConfigFile
		if c.sources.NoCluster {
			remedy = "add it; `bareboot agent create cluster-manifests` writes one from " + InstallConfigFile
			if name == ztp.AgentClusterInstallFile || name == ztp.ClusterDeploymentFile {
				continue
			}
		}
		if !present[name] {
			c.fail(idRequired, inManifest(name, ""), "the file is missing", remedy)
		}
		whole = c.read(inManifest(name, "").file, into, SeverityError) && whole
	}
	c.read(inManifest(ztp.ClusterImageSetFile, "").file, &set.ClusterImageSet, SeverityError)
	c.readOperators(set)
	c.readNMStateConfigs(set)
	before := c.Install
	c.Install = nil
	if !whole {
		return
	}
	setManifestDefaults(set)
	if c.secretInFile != "" {
		set.Secret.StringData = map[string]string{ztp.PullSecretKey: pullsecret.Merge(set.PullSecret(), c.secretInFile)}
	}
	c.given = set
	c.restateManifests(before)
	files, err := set.ClusterManifests()
	if err != nil {
		c.fail(idValueType, field{file: ztp.Folder}, err.Error(), "check the file against its CRD")
	}
	for _, file := range files {
		c.Manifests = append(c.Manifests, File(file))
	}
}

// readNMStateConfigs gives each document's network to the host that shares a MAC with it, or to a new one.
func (c *loader) readNMStateConfigs(set *ztp.Set) {
	file := inManifest(ztp.NMStateConfigFile, "").file
	documents, ok := c.parse(file)
	if !ok {
		return
	}
	c.Hosts = slices.Clone(c.Hosts)
	owners := map[string]int{}
	for i := range c.Hosts {
		c.Hosts[i].NetworkConfig, c.Hosts[i].parsed = nil, nil
		for _, nic := range c.Hosts[i].Interfaces {
			owners[nic.MACAddress] = i
		}
	}
	for i, document := range documents {
		var network ztp.NMStateConfig
		spec := field{documentName(file, i), "spec"}
		c.decode(spec.file, document, &network, SeverityWarning)
		owner := len(c.Hosts)
		nics := []Interface{}
		for j := range network.Spec.Interfaces {
			nic := &network.Spec.Interfaces[j]
			nic.MACAddress = macaddr.Normalize(nic.MACAddress)
			nics = append(nics, Interface(*nic))
			if known, ok := owners[nic.MACAddress]; ok && c.Hosts[known].Network() == nil {
				owner = known
			}
		}
		if owner == len(c.Hosts) {
			c.Hosts = append(c.Hosts, Host{at: spec})
		}
		host := &c.Hosts[owner]
		host.Interfaces, host.NetworkConfig = nics, network.Spec.Config
		host.normalize()
		c.written[host.at.key("networkConfig")] = spec.key("config")
		c.written[host.at.key("interfaces")] = spec.key("interfaces")
		network.Spec.Config = host.NetworkConfig
		network.Status = nil
		set.NMStateConfigs = append(set.NMStateConfigs, network)
	}
}

func setManifestDefaults(set *ztp.Set) {
	normalizeManifests(set)
	spec := &set.AgentClusterInstall.Spec
	spec.Networking.NetworkType = cmp.Or(spec.Networking.NetworkType, OVNKubernetes)
	platform := strings.ToLower(spec.PlatformType)
	spec.PlatformType = cmp.Or(ztp.PlatformTypes[platform], spec.PlatformType)
	spec.Networking.UserManagedNetworking = cmp.Or(spec.Networking.UserManagedNetworking,
		new(platform == PlatformNone || platform == PlatformExternal))
	if env := &set.InfraEnv.Spec; env.CPUArchitecture != "" {
		env.CPUArchitecture = arch.RPM(env.CPUArchitecture)
	}
	if secret, ok := set.Secret.StringData[ztp.PullSecretKey]; ok {
		set.Secret.StringData[ztp.PullSecretKey] = pullsecret.Normalize(secret)
	}
}

// manifestFields says where the manifests hold each field of install-config.yaml.
var manifestFields = map[string]field{
	"":                          inClusterInstall("spec"),
	"metadata.name":             inManifest(ztp.ClusterDeploymentFile, "spec.clusterName"),
	"metadata.namespace":        inInfraEnv("metadata.namespace"),
	"baseDomain":                inManifest(ztp.ClusterDeploymentFile, "spec.baseDomain"),
	"pullSecret":                inManifest(ztp.PullSecretFile, "stringData..dockerconfigjson"),
	"sshKey":                    inClusterInstall("spec.sshPublicKey"),
	"additionalTrustBundle":     inInfraEnv("spec.additionalTrustBundle"),
	"fips":                      inClusterInstall("metadata.annotations"),
	"osImageStream":             inClusterInstall("metadata.annotations"),
	"controlPlane":              inClusterInstall("spec.provisionRequirements.controlPlaneAgents"),
	"controlPlane.replicas":     inClusterInstall("spec.provisionRequirements.controlPlaneAgents"),
	"controlPlane.architecture": inInfraEnv("spec.cpuArchitecture"),
	"arbiter":                   inClusterInstall("spec.provisionRequirements.arbiterAgents"),
	"compute":                   inClusterInstall("spec.provisionRequirements.workerAgents"),
	"compute[0].replicas":       inClusterInstall("spec.provisionRequirements.workerAgents"),
	"platform":                  inClusterInstall("spec.platformType"),
	"platform.baremetal":        inClusterInstall("spec"),
	"platform.external":         inClusterInstall("spec.external"),
}

// restateManifests keeps from install-config.yaml only what no manifest holds.
func (c *loader) restateManifests(before *InstallConfig) {
	set := c.given
	spec := set.AgentClusterInstall.Spec
	counts := set.HostCounts()
	pool := func(replicas int) *MachinePool {
		return &MachinePool{Name: RoleWorker, Replicas: new(int64(replicas)), Architecture: arch.OCI(set.Architecture())}
	}
	ic := &InstallConfig{
		Metadata: Metadata{Name: set.ClusterName(), Namespace: set.InfraEnv.Metadata.Namespace}, BaseDomain: set.BaseDomain(),
		PullSecret: Secret(set.PullSecret()), SSHKey: spec.SSHPublicKey, AdditionalTrustBundle: set.InfraEnv.Spec.AdditionalTrustBundle,
		Networking:   &Networking{NetworkType: spec.Networking.NetworkType, ServiceNetwork: spec.Networking.ServiceNetwork},
		ControlPlane: pool(counts.ControlPlane), Compute: []MachinePool{*pool(counts.Workers)}, Platform: platformOf(spec),
	}
	var overrides InstallConfig
	if json.Unmarshal([]byte(set.AgentClusterInstall.Metadata.Annotations[ztp.OverridesAnnotation]), &overrides) == nil {
		ic.FIPS = overrides.FIPS
		c.lacksMarketplace, c.overriddenCapabilities = !overrides.Capabilities.hasMarketplace(), overrides.Capabilities
		ic.OSImageStream = overrides.OSImageStream
		ic.FeatureSet, ic.FeatureGates = overrides.FeatureSet, overrides.FeatureGates
		ic.Networking.NetworkType = cmp.Or(cmp.Or(overrides.Networking, &Networking{}).NetworkType, ic.Networking.NetworkType)
	}
	if counts.Arbiters > 0 {
		ic.Arbiter = pool(counts.Arbiters)
	}
	if spec.Proxy != (ztp.Proxy{}) {
		ic.Proxy = new(Proxy(spec.Proxy))
	}
	for _, entry := range spec.Networking.ClusterNetwork {
		ic.Networking.ClusterNetwork = append(ic.Networking.ClusterNetwork,
			ClusterNetwork{CIDR: entry.CIDR, HostPrefix: int32(entry.HostPrefix)})
	}
	ic.setDefaults()
	// The service works out the machine network when none is given.
	ic.Networking.MachineNetwork = nil
	for _, entry := range spec.Networking.MachineNetwork {
		ic.Networking.MachineNetwork = append(ic.Networking.MachineNetwork, MachineNetwork(entry))
	}
	for at := range c.written {
		if at.file == InstallConfigFile && !strings.HasPrefix(at.path, "platform.baremetal.hosts") {
			delete(c.written, at)
		}
	}
	for key, at := range manifestFields {
		c.written[inInstall(key)] = at
	}
	if before != nil {
		ic.ControlPlane.Fencing = before.ControlPlane.Fencing
		for _, kept := range []field{inInstall("controlPlane.fencing"), inInstall("platform.baremetal.hosts")} {
			c.written[kept] = kept
		}
	}
	c.Install = ic
}

// platformOf gives vsphere and nutanix as baremetal, whose rules for VIPs they
// share: all else about them is in the overrides.
func platformOf(spec ztp.AgentClusterInstallSpec) Platform {
	switch {
	case spec.PlatformType == ztp.PlatformTypes[PlatformExternal]:
		return Platform{External: new(External(spec.External))}
	case spec.PlatformType == ztp.PlatformTypes[PlatformNone],
		spec.PlatformType == ztp.PlatformTypes[PlatformVSphere] && *spec.Networking.UserManagedNetworking,
		spec.PlatformType == "" && (*spec.Networking.UserManagedNetworking || spec.ProvisionRequirements.ControlPlane == 1):
		return Platform{None: &None{}}
	}
	vips := func(list []string, single string) []string {
		if len(list) == 0 && single != "" {
			return []string{single}
		}
		return list
	}
	p := &BareMetal{APIVIPs: vips(spec.APIVIPs, spec.APIVIP), IngressVIPs: vips(spec.IngressVIPs, spec.IngressVIP)}
	if spec.LoadBalancer.Type == "UserManaged" {
		p.LoadBalancer = &LoadBalancer{Type: spec.LoadBalancer.Type}
	}
	return Platform{BareMetal: p}
}

// GivenRelease returns the pull spec of a given cluster-image-set.yaml, or "".
//
// Deprecated: It serves bareboot's own choice of a release. Read the file from Config.Manifests.
func (c *Config) GivenRelease() string {
	if c.given == nil {
		return ""
	}
	return c.given.ReleaseImage()
}
