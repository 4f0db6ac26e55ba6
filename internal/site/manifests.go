package site

import (
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
)

// fromManifests is the loader for cluster-manifests/. Package config has restated the cluster and
// its hosts from them in order to validate them, so this adds what only manifests can say.
func fromManifests(cfg *config.Config) (Spec, error) {
	spec := fromConfigs(cfg)
	if len(cfg.Manifests) == 0 {
		return spec, nil // they have errors
	}
	set, err := ztp.Parse(ztpFiles(cfg.Manifests))
	if err != nil {
		return Spec{}, err
	}
	spec.Install.Manifests = set
	spec.Cluster.FIPS = set.FIPS()
	spec.Cluster.ExternalProvider = set.ExternalPlatformName()

	// The InfraEnv describes the live system, which may differ from the installed one.
	live := set.InfraEnv.Spec
	spec.Live.SSHKeys = live.SSHAuthorizedKey
	spec.Live.Proxy = live.Proxy
	for _, argument := range live.KernelArguments {
		spec.Live.KernelArguments = append(spec.Live.KernelArguments, argument.Value)
	}
	return spec, nil
}
