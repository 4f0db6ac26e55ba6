package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	techPreview = "TechPreviewNoUpgrade"
	devPreview  = "DevPreviewNoUpgrade"
	customSet   = "CustomNoUpgrade"
)

func (c *checker) checkFeatures() {
	ic := c.Install
	c.checkFIPS()
	c.checkFeatureSet()
	c.oneOf(inInstall("cpuPartitioningMode"), ic.CPUPartitioningMode, "None", "AllNodes")
	if ic.Publish != "External" {
		c.fail(idValue, inInstall("publish"), fmt.Sprintf("%q is not allowed outside a cloud", ic.Publish), "use External, or remove it")
	}
	if ic.OperatorPublishingStrategy != nil {
		c.fail(idValue, inInstall("operatorPublishingStrategy"), "this is not allowed outside a cloud", "remove it")
	}
	if ic.CredentialsMode != "" && (ic.Platform.Nutanix == nil || ic.CredentialsMode != "Manual") {
		c.fail(idValue, inInstall("credentialsMode"),
			fmt.Sprintf("%q is not allowed on platform %s", ic.CredentialsMode, ic.Platform.Name()), "remove it")
	} else if ic.CredentialsMode != "" {
		c.noEffect(inInstall(""), "credentialsMode")
	}
	if ic.BootstrapInPlace != nil && ic.ControlPlane.Count() == 1 && ic.Platform.BareMetal != nil {
		c.fail(idValue, inInstall("bootstrapInPlace"), "this is not allowed on platform baremetal", "remove it")
	} else if ic.BootstrapInPlace != nil {
		c.advise(idNoEffect, inInstall("bootstrapInPlace"), "this has no effect, and does not choose the disk",
			"use rootDeviceHints in "+AgentConfigFile)
	}
	c.checkOSImageStream()
	c.noEffect(inInstall(""), "pki", "metadata.labels", "metadata.annotations")
}

func (c *checker) checkOSImageStream() {
	stream, at := c.Install.OSImageStream, inInstall("osImageStream")
	const okdStream = "centos-10"
	streams := []string{"rhel-9", "rhel-10"}
	if c.release.IsOKD() {
		streams = []string{okdStream}
	} else if c.release.IsZero() {
		streams = append(streams, okdStream)
	}
	if stream == "" || !c.oneOf(at, stream, streams...) {
		return
	}
	c.needs(c.release.HasOSImageStream(), at, "osImageStream", "4.23")
	if stream != okdStream && (!c.release.DefaultsToRHEL10() || c.release.IsZero()) {
		c.gated(at, "OSStreams")
	}
}

func (c *checker) checkFeatureSet() {
	ic, at := c.Install, inInstall("featureSet")
	sets := []string{techPreview, devPreview, customSet}
	if c.release.IsOKD() || c.release.IsZero() {
		sets = append(sets, "OKD")
	}
	if c.oneOf(at, ic.FeatureSet, sets...) && strings.HasSuffix(ic.FeatureSet, "NoUpgrade") {
		c.advise(idNoUpgrade, at, fmt.Sprintf("%q blocks upgrades of the cluster permanently", ic.FeatureSet),
			"remove it for a production cluster")
	}
	if len(ic.FeatureGates) == 0 {
		return
	}
	at = inInstall("featureGates")
	if ic.FeatureSet != customSet {
		c.fail(idValue, at, "featureGates need featureSet: "+customSet, "set that, or remove them")
	}
	c.needs(c.release.HasFeatureGates(), at, "featureGates", "4.19")
	for i, gate := range ic.FeatureGates {
		name, value, _ := strings.Cut(gate, "=")
		if _, err := strconv.ParseBool(value); err != nil || name == "" {
			c.fail(idValue, at.index(i), fmt.Sprintf("%q is not a feature gate", gate), "write Name=true or Name=false")
		}
	}
}

// gated reports a field whose feature gate is off, and returns whether it is on.
func (c *checker) gated(at field, gate string) bool {
	ic := c.Install
	isOn := ic.FeatureSet == techPreview || ic.FeatureSet == devPreview || slices.ContainsFunc(ic.FeatureGates, func(entry string) bool {
		value, isGate := strings.CutPrefix(entry, gate+"=")
		on, _ := strconv.ParseBool(value)
		return isGate && on
	})
	if !isOn {
		c.fail(idFeatureGate, at, "this needs the feature gate "+gate, "set featureSet: "+techPreview+", or remove it")
	}
	return isOn
}

// capabilitySets lists each baseline with what it adds to the one before.
var capabilitySets = []struct{ name, adds string }{
	{"None", ""},
	{"v4.11", "baremetal marketplace openshift-samples MachineAPI"},
	{"v4.12", "Console Insights Storage CSISnapshot"},
	{"v4.13", "NodeTuning"},
	{"v4.14", "Build DeploymentConfig ImageRegistry"},
	{"v4.15", "OperatorLifecycleManager CloudCredential"},
	{"v4.16", "Ingress CloudControllerManager"},
	{"v4.17", ""},
	{"v4.18", "OperatorLifecycleManagerV1"},
	{"vCurrent", ""},
}

// capabilityChoices returns the release's baselines, and the capabilities that it can do without.
func (c *checker) capabilityChoices() (sets, optional []string) {
	isKnownToRelease := true
	for _, set := range capabilitySets {
		if isKnownToRelease || set.name == "vCurrent" {
			sets, optional = append(sets, set.name), append(optional, strings.Fields(set.adds)...)
		}
		isKnownToRelease = isKnownToRelease && set.name != "v"+c.release.MajorMinor()
	}
	return sets, optional
}

// hasCapability is true of one that the release cannot turn off yet.
func (c *checker) hasCapability(name string) bool {
	wanted := cmp.Or(c.Install.Capabilities, c.overriddenCapabilities)
	if _, optional := c.capabilityChoices(); wanted == nil || !slices.Contains(optional, name) {
		return true
	}
	enabled := slices.Clone(wanted.AdditionalEnabledCapabilities)
	for _, set := range capabilitySets {
		enabled = append(enabled, strings.Fields(set.adds)...)
		if set.name == wanted.BaselineCapabilitySet {
			break
		}
	}
	return slices.Contains(enabled, name)
}

func (c *checker) checkCapabilities() {
	wanted, at := c.Install.Capabilities, inInstall("capabilities")
	if wanted == nil {
		return
	}
	sets, optional := c.capabilityChoices()
	baseline := at.key("baselineCapabilitySet")
	valid := c.required(baseline, wanted.BaselineCapabilitySet) && c.oneOf(baseline, wanted.BaselineCapabilitySet, sets...)
	for i, name := range wanted.AdditionalEnabledCapabilities {
		c.oneOf(at.key("additionalEnabledCapabilities").index(i), name, optional...)
	}
	if valid {
		c.checkNeededCapabilities(at, c.hasCapability)
	}
}

func (c *checker) checkNeededCapabilities(at field, isOn func(string) bool) {
	p := c.Install.Platform
	isOnPremises := p.BareMetal != nil || p.None != nil
	platform := "platform " + p.Name()
	for _, need := range []struct {
		applies  bool
		name, by string
	}{
		{true, "Ingress", "every cluster"},
		{isOn("marketplace"), "OperatorLifecycleManager", "marketplace"},
		{p.BareMetal != nil, "baremetal", platform},
		{!isOnPremises, "CloudCredential", platform},
		{!isOnPremises && (p.External == nil || p.External.CloudControllerManager != ""), "CloudControllerManager", platform},
	} {
		if need.applies && !isOn(need.name) {
			c.fail(idCapabilities, at, fmt.Sprintf("%s is off, and %s needs it", need.name, need.by),
				"add it to additionalEnabledCapabilities")
		}
	}
}
