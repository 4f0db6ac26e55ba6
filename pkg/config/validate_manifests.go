package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/ztp"
)

// checkedInManifests are the rules that openshift-install also applies to
// manifests. It builds from a breach of any other, which then fails after boot.
var checkedInManifests = []string{
	idPullSecret, idTrustBundle, idHostPrefix, idIPStack, idNetworkConfig, idNeedsNmstatectl,
	idLimit, idRendezvousIP,
}

func (c *checker) checkManifests() {
	for i, d := range c.found {
		// A host's names and the proxy's URL end up in paths and units.
		isData := strings.HasSuffix(d.File, ztp.NMStateConfigFile) ||
			strings.HasSuffix(d.File, ztp.ClusterDeploymentFile) || strings.HasSuffix(d.Field, "cpuArchitecture") ||
			strings.Contains(d.Field, "proxy")
		stopsBuild := slices.Contains(checkedInManifests, d.Check) || isData && d.Check != idDuplicateMAC && d.Check != idHostCount
		if isManifest(d.File) && d.Severity == SeverityError && !stopsBuild {
			c.found[i].Severity = SeverityWarning
			c.found[i].WillFail = true
			c.found[i].Message += ", so the install will fail"
		}
	}
	if c.describesCluster() {
		c.checkClusterInstall(c.given.AgentClusterInstall)
		c.checkOperators()
		c.noEffect(inManifest(ztp.ClusterDeploymentFile, "spec"),
			"boundServiceAccountSigningKeySecretRef", "certificateBundles", "ingress", "manageDNS", "provisioning")
	}
	c.checkInfraEnv(c.given.InfraEnv.Spec)
	if c.given.Secret.Data != nil && c.given.PullSecret() == "" {
		c.fail(idPullSecret, inManifest(ztp.PullSecretFile, "data"), "the service reads only stringData", "put the JSON there, not encoded")
	}
	if at := inManifest(ztp.ClusterImageSetFile, "spec.releaseImage"); c.documents[at.file] != nil {
		c.required(at, c.given.ReleaseImage())
	}
}

func (c *checker) checkClusterInstall(install *ztp.AgentClusterInstall) {
	spec, at := install.Spec, inClusterInstall("spec")
	c.oneOf(at.key("platformType"), spec.PlatformType, slices.Sorted(maps.Values(ztp.PlatformTypes))...)
	c.checkManagedNetworking(spec, at)
	for key, pair := range map[string][]string{
		"apiVIP":     append([]string{spec.APIVIP}, spec.APIVIPs...),
		"ingressVIP": append([]string{spec.IngressVIP}, spec.IngressVIPs...),
	} {
		if len(pair) > 1 && pair[0] != "" && pair[0] != pair[1] {
			c.willFail(idServiceRefuses, at.key(key),
				fmt.Sprintf("the service refuses %q, which is not the first of %ss", pair[0], key), "make them equal, or remove "+key)
		}
	}
	if name := spec.Networking.NetworkType; name != OVNKubernetes && name != OpenShiftSDN &&
		(!c.release.KnowsThirdPartyNetworks() || !slices.Contains(knownThirdPartyNetworks, name)) {
		c.willFail(idServiceRefuses, at.key("networking.networkType"), fmt.Sprintf("the service refuses %q here", name),
			"use OVNKubernetes, and name another plugin in the install-config overrides")
	}
	c.checkDiskEncryption(spec.DiskEncryption, at.key("diskEncryption"))
	if !c.release.HasExclusiveNTPSources() {
		c.noEffect(at, "ntpSources")
	}
	c.noEffect(at, "holdInstallation", "manifestsConfigMapRef", "manifestsConfigMapRefs", "ignitionEndpoint", "mirrorRegistryRef")
	if text, ok := install.Metadata.Annotations[ztp.OverridesAnnotation]; ok {
		c.checkOverrides(text, inClusterInstall("metadata.annotations."+ztp.OverridesAnnotation))
	}
}

// checkManagedNetworking compares the settings that say who serves the API and the ingress.
func (c *checker) checkManagedNetworking(spec ztp.AgentClusterInstallSpec, at field) {
	platform := c.platformName()
	if *spec.Networking.UserManagedNetworking && (platform == PlatformBareMetal || platform == PlatformNutanix) {
		c.willFail(idServiceRefuses, at.key("networking.userManagedNetworking"), "the service refuses true on platform "+spec.PlatformType,
			"use false, or platformType: None")
	}
	if spec.LoadBalancer.Type == "UserManaged" && (!c.Install.Platform.hasVIPs() || platform == PlatformNutanix) &&
		c.release.HasUserLoadBalancer() {
		c.willFail(idServiceRefuses, at.key("loadBalancer.type"), c.unsupported("this on nutanix, or with user-managed networking"),
			"remove it")
	}
	if spec.PlatformType != "" && !c.Install.Platform.hasVIPs() && !*spec.Networking.UserManagedNetworking {
		c.fail(idValue, at.key("networking.userManagedNetworking"), "false is not allowed on platform "+spec.PlatformType,
			"use true, or remove it")
	}
	if !c.Install.Platform.hasVIPs() && (spec.APIVIP != "" || len(spec.APIVIPs) > 0) {
		c.willFail(idServiceRefuses, at.key("apiVIPs"), "the service refuses VIPs with user-managed networking", "remove them")
	}
}

func (c *checker) checkDiskEncryption(settings ztp.DiskEncryption, at field) {
	c.oneOf(at.key("enableOn"), settings.EnableOn, "none", "all", "masters", "arbiters",
		"workers", "masters,arbiters", "masters,workers", "arbiters,workers", "masters,arbiters,workers")
	c.oneOf(at.key("mode"), settings.Mode, "tpmv2", "tang")
	if settings.Mode != "tang" || settings.EnableOn == "none" {
		return
	}
	if c.Settings.DiskEncryption == nil && slices.ContainsFunc(c.Hosts, func(host Host) bool { return host.Network() != nil }) {
		c.mayFail(idEncryption, at.key("mode"), "a host with a networkConfig reaches Tang at its second boot only by kernel arguments",
			"set diskEncryption in "+SettingsFile+", which adds them")
	}
	type server struct{ URL, Thumbprint string }
	var servers []server
	if json.Unmarshal([]byte(settings.TangServers), &servers) != nil || slices.ContainsFunc(servers, func(s server) bool {
		_, err := url.ParseRequestURI(s.URL)
		return err != nil || s.Thumbprint == ""
	}) {
		c.willFail(idServiceRefuses, at.key("tangServers"), "the service refuses mode tang without a URL and a thumbprint for each server",
			`write them as in '[{"url":"http://tang.example.com:7500","thumbprint":"..."}]'`)
	}
}

func (c *checker) checkInfraEnv(spec ztp.InfraEnvSpec) {
	at := inInfraEnv("spec")
	c.noEffect(at, "agentLabels", "osImageVersion", "imageType", "mirrorRegistryRef", "agentApproval", "networkDiscoveryDelaySeconds")
	if !c.release.HasExclusiveNTPSources() {
		c.noEffect(at, "ntpSources")
	}
	if spec.SSHAuthorizedKey != c.Install.SSHKey {
		c.checkSSHKeys(at.key("sshAuthorizedKey"), spec.SSHAuthorizedKey)
	}
	if len(spec.AdditionalTrustBundle) > ztp.MaxTrustBundle {
		c.willFail(idServiceRefuses, at.key("additionalTrustBundle"), "the service refuses a bundle over 64 KiB here",
			"move it to mirror/ca-bundle.crt and the install-config overrides")
	}
	if spec.IgnitionConfigOverride != nil {
		c.advise(idNoEffect, at.key("ignitionConfigOverride"), "this does not reach the image", "name an Ignition file in "+SettingsFile)
	}
	for i, source := range spec.AdditionalNTPSources {
		c.ntpSource(at.key("additionalNTPSources").index(i), source)
	}
	if sources := c.Agent.AdditionalNTPSources; len(sources) > 0 && len(spec.AdditionalNTPSources) == 0 {
		c.advise(idNoEffect, inAgent("additionalNTPSources"), "this is overridden by "+at.file, "list the sources there")
	}
	c.checkProxyURL(at.key("proxy.httpProxy"), spec.Proxy.HTTPProxy, "http")
	c.checkProxyURL(at.key("proxy.httpsProxy"), spec.Proxy.HTTPSProxy, "http", "https")
	c.checkNoProxy(at.key("proxy.noProxy"), spec.Proxy.NoProxy)
	for i, argument := range spec.KernelArguments {
		c.oneOf(at.key("kernelArguments").index(i).key("operation"), argument.Operation, "append")
		c.kernelArgument(at.key("kernelArguments").index(i).key("value"), argument.Value)
	}
	for i, network := range c.given.NMStateConfigs {
		document := field{file: documentName(inManifest(ztp.NMStateConfigFile, "").file, i)}
		if labels, want := network.Metadata.Labels, spec.NMStateConfigLabelSelector.MatchLabels; len(labels) == 0 ||
			!maps.Equal(labels, want) {
			c.fail(idNMStateLabels, document.key("metadata.labels"),
				fmt.Sprintf("the labels %v must not be empty and must equal the InfraEnv's matchLabels %v", labels, want),
				"use the same labels in both")
		}
		if !isSet(network.Spec.Config) {
			c.fail(idRequired, document.key("spec.config"), "a value is required",
				"add the host's NMState document, or remove this NMStateConfig")
		}
	}
}
