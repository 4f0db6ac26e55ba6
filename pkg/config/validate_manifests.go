package config

import (
	"encoding/json"
	"fmt"
	"maps"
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
	}
	c.checkInfraEnv(c.given.InfraEnv.Spec)
	if c.given.Secret.Data != nil && c.given.PullSecret() == "" {
		c.fail(idPullSecret, inManifest(ztp.PullSecretFile, "data"), "the service reads only stringData", "put the JSON there, not encoded")
	}
	if at := inManifest(ztp.ClusterImageSetFile, "spec.releaseImage"); c.documents[at.file] != nil {
		c.required(at, c.given.ReleaseImage())
	}
	if c.given.Operators != nil && !c.release.HasOperatorsManifest() {
		c.advise(idNoEffect, inManifest(ztp.OperatorsFile, ""),
			fmt.Sprintf("this has no effect: release %s does not read it", c.release), "use 4.19 or later")
	}
}

func (c *checker) checkClusterInstall(install *ztp.AgentClusterInstall) {
	spec, at := install.Spec, inClusterInstall("spec")
	c.oneOf(at.key("platformType"), spec.PlatformType, slices.Sorted(maps.Values(ztp.PlatformTypes))...)
	if spec.PlatformType != "" && !c.Install.Platform.hasVIPs() && !*spec.Networking.UserManagedNetworking {
		c.fail(idValue, at.key("networking.userManagedNetworking"), "false is not allowed on platform "+spec.PlatformType,
			"use true, or remove it")
	}
	if !c.Install.Platform.hasVIPs() && spec.ProvisionRequirements.ControlPlane > 1 && (spec.APIVIP != "" || len(spec.APIVIPs) > 0) {
		c.willFail(idServiceRefuses, at.key("apiVIPs"), "the service refuses VIPs with user-managed networking", "remove them")
	}
	for key, pair := range map[string][]string{
		"apiVIP":     append([]string{spec.APIVIP}, spec.APIVIPs...),
		"ingressVIP": append([]string{spec.IngressVIP}, spec.IngressVIPs...),
	} {
		if len(pair) > 1 && pair[0] != "" && pair[0] != pair[1] {
			c.willFail(idServiceRefuses, at.key(key),
				fmt.Sprintf("the service refuses %q, which is not the first of %ss", pair[0], key), "make them equal, or remove "+key)
		}
	}
	if name := spec.Networking.NetworkType; name != OVNKubernetes && name != OpenShiftSDN {
		c.willFail(idServiceRefuses, at.key("networking.networkType"), fmt.Sprintf("the service refuses %q here", name),
			"use OVNKubernetes, and name another plugin in the install-config overrides")
	}
	c.oneOf(at.key("diskEncryption.enableOn"), spec.DiskEncryption.EnableOn, "none", "all", "masters", "arbiters",
		"workers", "masters,arbiters", "masters,workers", "arbiters,workers", "masters,arbiters,workers")
	c.oneOf(at.key("diskEncryption.mode"), spec.DiskEncryption.Mode, "tpmv2", "tang")
	c.noEffect(at, "holdInstallation", "manifestsConfigMapRef", "manifestsConfigMapRefs", "ignitionEndpoint", "mirrorRegistryRef")
	if text, ok := install.Metadata.Annotations[ztp.OverridesAnnotation]; ok {
		c.checkOverrides(text, inClusterInstall("metadata.annotations."+ztp.OverridesAnnotation))
	}
}

// overridableKeys are the top-level keys of the service's own install-config.
var overridableKeys = []string{
	"apiversion", "basedomain", "proxy", "networking", "metadata", "compute", "controlplane", "arbiter", "platform",
	"bootstrapinplace", "fips",
	"cpupartitioningmode", "pullsecret", "sshkey", "additionaltrustbundle", "additionaltrustbundlepolicy", "imagecontentsources",
	"imagedigestsources", "capabilities", "featureset", "featuregates", "osimagestream",
}

func (c *checker) checkOverrides(text string, at field) {
	var keys map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &keys) != nil {
		c.willFail(idServiceRefuses, at, "the service refuses overrides that are not a JSON object", `write them as in '{"fips":true}'`)
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(overridableKeys, strings.ToLower(key)) {
			c.willFail(idServiceRefuses, at, fmt.Sprintf("the service refuses the key %q", key), "remove it")
		}
	}
}

func (c *checker) checkInfraEnv(spec ztp.InfraEnvSpec) {
	at := inInfraEnv("spec")
	c.noEffect(at, "agentLabels", "osImageVersion", "imageType", "mirrorRegistryRef")
	if len(spec.AdditionalTrustBundle) > ztp.MaxTrustBundle {
		c.willFail(idServiceRefuses, at.key("additionalTrustBundle"), "the service refuses a bundle over 64 KiB here",
			"move it to mirror/ca-bundle.crt and the install-config overrides")
	}
	if spec.IgnitionConfigOverride != nil {
		c.advise(idNoEffect, at.key("ignitionConfigOverride"), "this does not reach the image", "name an Ignition file in "+SettingsFile)
	}
	for i, source := range spec.AdditionalNTPSources {
		c.hostOrIP(at.key("additionalNTPSources").index(i), source)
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
