package site

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
)

// readTrustBundle joins the CAs that the cluster got at its install, for its proxy, and for its registries.
func (r *clusterReader) readTrustBundle(ctx context.Context) error {
	const installCA, consequence = "user-ca-bundle", "The hosts may lack a CA that the cluster trusts"
	var images struct {
		Spec struct{ AdditionalTrustedCA reference }
	}
	err := r.optional(ctx, openshiftConfig("images"), "cluster", &images)
	if err := r.warnIfForbidden(err, consequence); err != nil {
		return err
	}
	var bundles []string
	for _, name := range []string{installCA, r.proxyCA, images.Spec.AdditionalTrustedCA.Name} {
		if name == "" {
			continue
		}
		var configMap kube.ConfigMap
		err := r.optional(ctx, kube.ConfigMaps("openshift-config"), name, &configMap)
		if name != installCA {
			err = r.warnIfForbidden(err, consequence)
		}
		if err != nil {
			return err
		}
		// The registries' ConfigMap has a key for each registry.
		for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
			bundles = append(bundles, configMap.Data[key])
		}
	}
	r.spec.Registry.TrustBundle = distinctCertificates(strings.Join(bundles, "\n"))
	return nil
}

// distinctCertificates leaves out repeats, and what the service would refuse the whole bundle for.
func distinctCertificates(bundle string) string {
	seen := map[string]bool{}
	var kept strings.Builder
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil && !seen[string(block.Bytes)] {
			seen[string(block.Bytes)] = true
			kept.Write(pem.EncodeToMemory(block))
		}
	}
	return kept.String()
}
