package version

// A backport counts from the second or third patch published after its commit
// to assisted-service, since a release is built some days before it appears.

// IsSupported reports whether bareboot can install this release: 4.14 and later.
func (v Version) IsSupported() bool { return v.atLeast(4, 14) }

// IsNewerThanKnown reports whether the release came after this table was
// written. It gets the newest rules.
func (v Version) IsNewerThanKnown() bool {
	return !v.IsZero() && (v.atLeast(5, 1) || v.major == 4 && v.minor > 23)
}

// AlwaysNeedsHostPrefix reports whether the service demands hostPrefix of a
// third-party network plugin too.
func (v Version) AlwaysNeedsHostPrefix() bool { return !v.atLeast(4, 15) && !v.hasBackport(4, 14, 8) }

// HasThirdPartyIPv6 reports whether the service accepts an IPv6 cluster network with a
// third-party plugin. For a while it sized every node's share as an IPv4 /25.
func (v Version) HasThirdPartyIPv6() bool {
	return v.AlwaysNeedsHostPrefix() || v.atLeast(4, 16) || v.hasBackport(4, 15, 10)
}

// HasExternalCloudController reports whether the service accepts
// platform.external.cloudControllerManager.
func (v Version) HasExternalCloudController() bool {
	return v.atLeast(4, 15) || v.hasBackport(4, 14, 11)
}

// HasColonInPassword reports whether the service accepts a pull secret in which
// a password has a colon.
func (v Version) HasColonInPassword() bool {
	return v.atLeast(4, 16) || v.hasBackport(4, 15, 19) || v.hasBackport(4, 14, 31)
}

// HasOpenShiftSDN reports whether a new cluster may use OpenShiftSDN.
func (v Version) HasOpenShiftSDN() bool { return !v.atLeast(4, 15) }

// HasISCSIBoot reports whether the install disk may be on iSCSI.
func (v Version) HasISCSIBoot() bool { return v.atLeast(4, 15) }

// HasMultiArchLookup reports whether the service image can inspect a
// multi-architecture release, for which it needs skopeo.
func (v Version) HasMultiArchLookup() bool { return v.atLeast(4, 15) }

// HasBMCOverrides reports whether the service accepts the hosts' BMCs and the
// provisioning network's addresses.
func (v Version) HasBMCOverrides() bool { return v.atLeast(4, 15) }

// HasVCenterCredentials reports whether the service accepts vCenter accounts.
func (v Version) HasVCenterCredentials() bool { return v.atLeast(4, 15) }

// ReadsVIPLists reports whether the client reads apiVIPs and ingressVIPs. Older
// ones read apiVIP and ingressVIP alone.
func (v Version) ReadsVIPLists() bool { return v.atLeast(4, 15) }

// HasDashInBareDomain reports whether a base domain without a dot may have a dash after its second character.
func (v Version) HasDashInBareDomain() bool { return v.atLeast(4, 15) }

// HasRevisedDomainRule reports whether the last label of the base domain may have
// dashes in several places, and a domain that looks like an IPv4 address is refused.
func (v Version) HasRevisedDomainRule() bool { return v.atLeast(4, 16) }

// HasAnyExternalPlatform reports whether the client passes on an external
// platform other than oci.
func (v Version) HasAnyExternalPlatform() bool { return v.atLeast(4, 16) }

// HasDigestMirrorSet reports whether the service gives the cluster its mirrors
// as an ImageDigestMirrorSet, which alone can block a source.
func (v Version) HasDigestMirrorSet() bool { return v.atLeast(4, 16) }

// HasAuth reports whether the service checks tokens. Without that, anyone on
// the network can read the cluster's credentials during the install.
func (v Version) HasAuth() bool { return v.atLeast(4, 17) }

// NeedsInfraEnvClaim reports whether the service refuses a token without the
// claim infra_env_id.
func (v Version) NeedsInfraEnvClaim() bool { return v.HasAuth() && !v.atLeast(4, 18) }

// HasAddNodes reports whether nodes can join a running cluster from an image.
func (v Version) HasAddNodes() bool { return v.atLeast(4, 17) }

// RefusesUnmappedInterface reports whether the service refuses a NIC that has
// neither a MAC nor a predictable name.
func (v Version) RefusesUnmappedInterface() bool { return v.atLeast(4, 17) }

// HasOptionalRegistryAuth reports whether the service accepts an entry of the pull secret that has no auth.
func (v Version) HasOptionalRegistryAuth() bool { return v.atLeast(4, 17) }

// HasWatcherAuth reports whether tokens name a persona: user, agent or watcher.
func (v Version) HasWatcherAuth() bool { return v.atLeast(4, 18) }

// ResumesRegistration reports whether registering a cluster again completes a
// attempt that failed halfway. Older clients skip the overrides and extra manifests.
func (v Version) ResumesRegistration() bool {
	return v.atLeast(4, 21) || v.hasBackport(4, 20, 8) || v.hasBackport(4, 19, 25) || v.hasBackport(4, 18, 35)
}

// HasLargeControlPlane reports whether four or five control-plane nodes work.
func (v Version) HasLargeControlPlane() bool { return v.atLeast(4, 18) }

// HasTrustBundlePolicy reports whether the service accepts additionalTrustBundlePolicy.
func (v Version) HasTrustBundlePolicy() bool {
	return v.atLeast(4, 20) || v.hasBackport(4, 19, 2) || v.hasBackport(4, 18, 20)
}

// HasFeatureGates reports whether the service accepts featureGates.
func (v Version) HasFeatureGates() bool { return v.atLeast(4, 19) }

// HasUserLoadBalancer reports whether the service lets the user serve the VIPs.
func (v Version) HasUserLoadBalancer() bool { return v.atLeast(4, 19) }

// RestrictsLargeControlPlane reports whether the service limits four or five
// control-plane nodes to amd64, and to some platforms.
func (v Version) RestrictsLargeControlPlane() bool { return v.atLeast(4, 19) }

// HasOperatorsManifest reports whether the client reads operators.yaml.
func (v Version) HasOperatorsManifest() bool { return v.atLeast(4, 19) }

// ServiceOperators returns the names that operators.yaml may list.
func (v Version) ServiceOperators() []string {
	if !v.HasOperatorsManifest() {
		return nil
	}
	names := []string{
		"amd-gpu", "authorino", "cnv", "fence-agents-remediation", "kmm", "kube-descheduler", "lso", "lvm", "mce", "mtv", "nmstate",
		"node-feature-discovery", "node-healthcheck", "node-maintenance", "nvidia-gpu", "ocs", "odf", "openshift-ai", "osc",
		"pipelines", "self-node-remediation", "serverless", "servicemesh",
	}
	if v.atLeast(4, 20) {
		names = append(names, "cluster-observability", "metallb", "numaresources", "oadp")
	}
	if v.atLeast(4, 21) {
		names = append(names, "loki", "openshift-logging")
	}
	return names
}

// HasOpenShiftAIWithoutODF reports whether the operator openshift-ai is free of the limits of odf.
func (v Version) HasOpenShiftAIWithoutODF() bool { return v.atLeast(4, 21) }

// HasNutanix reports whether an agent-based install supports platform nutanix. Older services register such a cluster too.
func (v Version) HasNutanix() bool { return v.atLeast(4, 19) }

// HasIgnition35 reports whether a MachineConfig may be in Ignition spec 3.5.
func (v Version) HasIgnition35() bool { return v.atLeast(4, 19) }

// HasEncryptionByRoleList reports whether the service can encrypt the disks of any set of roles, the arbiter among them.
func (v Version) HasEncryptionByRoleList() bool { return v.atLeast(4, 20) }

// HasArbiter reports whether a cluster may have an arbiter node.
func (v Version) HasArbiter() bool { return v.atLeast(4, 19) }

// PullsNodeImageToBootstrap reports whether the rendezvous host keeps the
// nodes' OS image in memory, beside the control plane's images.
func (v Version) PullsNodeImageToBootstrap() bool { return v.atLeast(4, 19) }

// HasArbiterHardware reports whether the service accepts hardware minimums for
// arbiters. Without that, an arbiter must meet a worker's.
func (v Version) HasArbiterHardware() bool { return v.atLeast(4, 20) }

// ReadsAllNMStateDocuments reports whether the client registers every
// NMStateConfig. Older ones read the first, which is enough to keep each
// host's own network, so the service checks only that one.
func (v Version) ReadsAllNMStateDocuments() bool { return v.atLeast(4, 22) || v.hasBackport(4, 21, 10) }

// VerifiesReleaseSignature reports whether the nodes refuse a release image of
// Red Hat's that has no sigstore signature.
func (v Version) VerifiesReleaseSignature() bool { return !v.IsOKD() && v.atLeast(4, 21) }

// PreviewsReleaseSignature reports whether a preview feature set turns that check on.
func (v Version) PreviewsReleaseSignature() bool { return !v.IsOKD() && v.atLeast(4, 17) }

// VerifiesComponentSignatures reports whether every image of the release needs
// a sigstore signature too.
func (v Version) VerifiesComponentSignatures() bool { return !v.IsOKD() && v.atLeast(4, 22) }

// HasFencingSwitch reports whether the service has TNF_CLUSTERS_SUPPORT.
func (v Version) HasFencingSwitch() bool { return v.atLeast(4, 21) }

// HasIPv6PrimaryDualStack reports whether IPv6 may come first in a dual-stack cluster.
func (v Version) HasIPv6PrimaryDualStack() bool { return v.atLeast(4, 21) }

// HasArbiterOnPlatformNone reports whether an arbiter is supported without platform baremetal.
func (v Version) HasArbiterOnPlatformNone() bool { return v.atLeast(4, 22) }

// HasFencing reports whether the client passes on fencing credentials, which a
// cluster of two nodes without an arbiter needs.
func (v Version) HasFencing() bool { return v.atLeast(4, 22) }

// KnowsThirdPartyNetworks reports whether the service knows the network types Calico,
// Cilium, CiscoACI and None, and requires an extra manifest with them.
func (v Version) KnowsThirdPartyNetworks() bool { return v.atLeast(4, 22) }

// HasFourCoreSingleNode reports whether a single node needs 4 cores, not 8.
func (v Version) HasFourCoreSingleNode() bool { return v.atLeast(4, 22) }

// HasFencingByMAC reports whether fencing credentials may name a host by MAC.
func (v Version) HasFencingByMAC() bool { return v.atLeast(4, 23) }

// HasHTTPSProxyScheme reports whether the service accepts a proxy that is itself reached over TLS.
func (v Version) HasHTTPSProxyScheme() bool { return v.atLeast(4, 23) }

// HasExternalOnS390X reports whether s390x may use platform external.
func (v Version) HasExternalOnS390X() bool { return v.atLeast(4, 23) }

// HasLargeExternalControlPlane reports whether platform external may have four or five control-plane nodes.
func (v Version) HasLargeExternalControlPlane() bool { return v.atLeast(4, 23) }

// HasExclusiveNTPSources reports whether the client reads ntpSources in the manifests.
func (v Version) HasExclusiveNTPSources() bool { return v.atLeast(4, 23) }

// HasOSImageStream reports whether osImageStream reaches the cluster.
func (v Version) HasOSImageStream() bool { return v.atLeast(4, 23) }

// DefaultsToRHEL10 reports whether the nodes run RHEL 10 unless told otherwise.
func (v Version) DefaultsToRHEL10() bool { return !v.IsOKD() && v.atLeast(5, 0) }

// NeedsFullISO reports whether the bootstrap fails on a minimal ISO or PXE,
// which it does not recognise as a live system.
func (v Version) NeedsFullISO() bool { return v.IsOKD() && !v.atLeast(4, 16) }

// DefaultOSImageStream returns the stream that a cluster installed with this release follows.
func (v Version) DefaultOSImageStream() string {
	switch {
	case v.IsOKD():
		return "centos-10"
	case v.DefaultsToRHEL10():
		return "rhel-10"
	}
	return "rhel-9"
}

// IsBrokenOKD reports whether this is one of the OKD releases whose payload is
// reported not to install this way: its database does not start.
func (v Version) IsBrokenOKD() bool { return v.IsOKD() && v.atLeast(4, 16) && !v.atLeast(4, 19) }
