package config

// The ids of the checks. Users pass them to skip a check, so an id is never renamed or removed.
const (
	idArchitecture          = "architecture"
	idBMC                   = "bmc"
	idBMCUnmatched          = "bmc-unmatched"
	idButane                = "butane"
	idCAExpired             = "ca-expired"
	idCapabilities          = "capabilities"
	idConversion            = "conversion"
	idDeprecated            = "deprecated"
	idDiskHint              = "disk-hint"
	idDockerOverlap         = "docker-overlap"
	idDuplicateAddress      = "duplicate-address"
	idDuplicateHostname     = "duplicate-hostname"
	idDuplicateMAC          = "duplicate-mac"
	idEncryption            = "encryption"
	idExtraManifest         = "extra-manifest"
	idFeatureGate           = "feature-gate"
	idFencing               = "fencing"
	idFileRead              = "file-read"
	idFIPSBuildMachine      = "fips-build-machine"
	idGatewayOffSubnet      = "gateway-off-subnet"
	idHostAddress           = "host-address"
	idHostCount             = "host-count"
	idHostPrefix            = "host-prefix"
	idHostname              = "hostname"
	idIgnition              = "ignition"
	idIPStack               = "ip-stack"
	idLimit                 = "limit"
	idMACMismatch           = "mac-mismatch"
	idMirrorCA              = "mirror-ca"
	idMirrorCredentials     = "mirror-credentials"
	idMirrorNTP             = "mirror-ntp"
	idMTU                   = "mtu"
	idNeedsNmstatectl       = "needs-nmstatectl"
	idNetworkConfig         = "network-config"
	idNetworkOverlap        = "network-overlap"
	idNetworkType           = "network-type"
	idNMStateLabels         = "nmstate-labels"
	idNoDefaultRoute        = "no-default-route"
	idNoDNS                 = "no-dns"
	idNoEffect              = "no-effect"
	idNoUpgrade             = "no-upgrade"
	idNodeExists            = "node-exists"
	idNodesUnmatched        = "nodes-unmatched"
	idNotACA                = "not-a-ca"
	idOperator              = "operator"
	idOutsideMachineNetwork = "outside-machine-network"
	idPartition             = "partition"
	idPlaceholder           = "placeholder"
	idPlatform              = "platform"
	idPrefixMismatch        = "prefix-mismatch"
	idProvisioningNetwork   = "provisioning-network"
	idProxyCatchesCluster   = "proxy-catches-cluster"
	idProxyCatchesMirror    = "proxy-catches-mirror"
	idPullSecret            = "pull-secret"
	idPullSecretAuth        = "pull-secret-auth"
	idRegistriesConf        = "registries-conf"
	idRelease               = "release"
	idRendezvousIP          = "rendezvous-ip"
	idRendezvousUnowned     = "rendezvous-unowned"
	idRequired              = "required"
	idServiceRefuses        = "service-refuses"
	idSiteServer            = "site-server"
	idSourcePolicy          = "source-policy"
	idSSHKey                = "ssh-key"
	idSubnetOverlap         = "subnet-overlap"
	idThirdPartyNetwork     = "third-party-network"
	idTopology              = "topology"
	idTrustBundle           = "trust-bundle"
	idUndeclaredInterface   = "undeclared-interface"
	idUnknownKey            = "unknown-key"
	idUnmappedInterface     = "unmapped-interface"
	idUnstableDiskName      = "unstable-disk-name"
	idUnusedInterface       = "unused-interface"
	idValue                 = "value"
	idValueType             = "value-type"
	idVIP                   = "vip"
	idVIPOnHost             = "vip-on-host"
	idVSphere               = "vsphere"
	idYAMLSyntax            = "yaml-syntax"
)

// CheckIDs returns every Diagnostic.Check that this package can report, sorted.
func CheckIDs() []string {
	return []string{
		idArchitecture, idBMC, idBMCUnmatched, idButane, idCAExpired, idCapabilities, idConversion, idDeprecated, idDiskHint,
		idDockerOverlap, idDuplicateAddress, idDuplicateHostname, idDuplicateMAC, idEncryption, idExtraManifest, idFeatureGate,
		idFencing, idFileRead, idFIPSBuildMachine, idGatewayOffSubnet, idHostAddress, idHostCount, idHostPrefix, idHostname,
		idIgnition, idIPStack, idLimit, idMACMismatch, idMirrorCA, idMirrorCredentials, idMirrorNTP, idMTU, idNeedsNmstatectl,
		idNetworkConfig, idNetworkOverlap, idNetworkType, idNMStateLabels, idNoDefaultRoute, idNoDNS, idNoEffect, idNoUpgrade,
		idNodeExists, idNodesUnmatched, idNotACA, idOperator, idOutsideMachineNetwork, idPartition, idPlaceholder, idPlatform,
		idPrefixMismatch, idProvisioningNetwork, idProxyCatchesCluster, idProxyCatchesMirror, idPullSecret, idPullSecretAuth,
		idRegistriesConf, idRelease, idRendezvousIP, idRendezvousUnowned, idRequired, idServiceRefuses, idSiteServer,
		idSourcePolicy, idSSHKey, idSubnetOverlap, idThirdPartyNetwork, idTopology, idTrustBundle, idUndeclaredInterface,
		idUnknownKey, idUnmappedInterface, idUnstableDiskName, idUnusedInterface, idValue, idValueType, idVIP, idVIPOnHost,
		idVSphere, idYAMLSyntax,
	}
}
