package workflow

import (
	"slices"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/suggest"
	"github.com/bareboot/bareboot/pkg/config"
)

// The ids of the checks that the workflows make. Package config has those of the files.
const (
	CheckManifestsAgree = "manifests-disagree"
	// CheckPlaceholder is one of those of the files, which the preflight reports too.
	CheckPlaceholder = "placeholder"
	// CheckOperator is also one of those of the files.
	CheckOperator = "operator"
	CheckImageURL = "image-url"
	CheckBundle   = "bundle"

	CheckDNS               = "dns"
	CheckRegistryDNS       = "registry-dns"
	CheckGateway           = "gateway"
	CheckNTP               = "ntp"
	CheckTang              = "tang"
	CheckReleaseImages     = "release-images"
	CheckReleaseSignatures = "release-signatures"
	CheckAddressInUse      = "address-in-use"
	CheckBMCLogin          = "bmc-login"
	CheckBMCMACs           = "bmc-macs"
	CheckBMCLink           = "bmc-link"
	CheckBMCDisks          = "bmc-disks"
	CheckBMCPartitions     = "bmc-partitions"
	CheckBMCTPM            = "bmc-tpm"
	CheckBMCMedia          = "bmc-media"
	CheckBMCClock          = "bmc-clock"
	CheckHardware          = "hardware"

	CheckClusterHealth  = "cluster-health"
	CheckUpgradePath    = "upgrade-path"
	CheckRunningRelease = "running-release"

	CheckFleetMAC     = "fleet-mac"
	CheckFleetBooted  = "fleet-booted"
	CheckFleetBMC     = "fleet-bmc"
	CheckFleetName    = "fleet-name"
	CheckFleetAddress = "fleet-address"
)

// CheckIDs returns the id of every check.
func CheckIDs() []string {
	return append(config.CheckIDs(),
		CheckManifestsAgree, CheckImageURL, CheckBundle, rollout.RunningCheck,
		CheckDNS, CheckRegistryDNS, CheckGateway, CheckNTP, CheckReleaseImages, CheckReleaseSignatures, CheckAddressInUse,
		CheckBMCLogin, CheckBMCMACs, CheckBMCLink, CheckBMCDisks, CheckBMCTPM, CheckBMCMedia, CheckBMCClock, CheckHardware,
		CheckTang, CheckBMCPartitions, CheckFleetMAC, CheckFleetBooted, CheckFleetBMC, CheckFleetName, CheckFleetAddress,
		CheckClusterHealth, CheckUpgradePath, CheckRunningRelease,
	)
}

// warnOfUnknownChecks does not fail: a misspelt id only leaves its check on, and a script may name one of a later version.
func (o Options) warnOfUnknownChecks() {
	known := CheckIDs()
	for _, id := range o.SkipChecks {
		if !slices.Contains(known, id) {
			o.Warnf("%s has no effect: unknown check id; %s", option.SkipChecks.Is(id), suggest.Remedy(id, known))
		}
	}
}
