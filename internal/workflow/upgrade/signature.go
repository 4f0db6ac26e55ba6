package upgrade

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/util/option"
)

// verifier is how the cluster verifies a release, and the signatures that it holds for the target.
type verifier struct {
	// rings must each have signed the release.
	rings      []releasesig.Keys
	stores     []string
	signatures [][]byte
}

// readVerifier takes the keys and stores that the running release put in the cluster, and else the built-in ones.
func (r *run) readVerifier(ctx context.Context) (v verifier, err error) {
	var configMaps []struct {
		Metadata   metadata
		Data       map[string]string
		BinaryData map[string][]byte
	}
	if err := r.client.List(ctx, managedConfig, &configMaps); err != nil {
		return v, r.client.ReadError(managedConfig, "", err)
	}
	for _, each := range configMaps {
		if _, isLabelled := each.Metadata.Labels["release.openshift.io/verification-signatures"]; isLabelled {
			for key, signature := range each.BinaryData {
				if strings.HasPrefix(key, strings.Replace(r.target.Digest(), ":", "-", 1)) {
					v.signatures = append(v.signatures, signature)
				}
			}
		}
		if _, isVerifier := each.Metadata.Annotations["release.openshift.io/verification-config-map"]; isVerifier {
			v.configure(each.Data)
		}
	}
	if len(v.rings) > 0 {
		return v, nil
	}
	keys, err := releasesig.BuiltInKeys()
	v.rings, v.stores = []releasesig.Keys{keys}, releasesig.Stores
	return v, err
}

func (v *verifier) configure(data map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		value := strings.TrimSpace(data[key])
		if strings.HasPrefix(key, "store-") && strings.HasPrefix(value, "http") {
			v.stores = append(v.stores, value)
		}
		if keys, err := releasesig.ParseKeys([]byte(value)); err == nil && strings.HasPrefix(key, "verifier-public-key-") {
			v.rings = append(v.rings, keys)
		}
	}
}

// verify returns the signatures that satisfy the cluster, or else why one was refused. Without any it returns neither.
func (v verifier) verify(signatures [][]byte, digest string) (good [][]byte, signers []string, refusal error) {
	for _, keys := range v.rings {
		i := slices.IndexFunc(signatures, func(signature []byte) bool {
			signer, err := keys.Verify(signature, digest)
			if refusal = err; err == nil {
				signers = append(signers, signer)
			}
			return err == nil
		})
		if i < 0 {
			return nil, nil, refusal
		}
		good = append(good, signatures[i])
	}
	return good, signers, nil
}

// checkSignature looks in the cluster, the bundle and the stores. What it finds outside goes into the cluster, which may reach no store.
func (r *run) checkSignature(ctx context.Context) {
	about, digest := r.about(checkSignature, "release "+r.To), r.target.Digest()
	v, err := r.readVerifier(ctx)
	if err != nil {
		about.failWith(err)
		return
	}
	_, signers, refusal := v.verify(v.signatures, digest)
	if len(signers) > 0 {
		about.pass("the cluster has its signature, by key " + strings.Join(signers, ", "))
		return
	}
	type source struct {
		name string
		read func() ([][]byte, error)
	}
	var sources []source
	if b := r.registry.Bundle; b != nil {
		sources = append(sources, source{"the bundle", func() ([][]byte, error) { return b.Signatures(digest) }})
	}
	for _, store := range v.stores {
		sources = append(sources, source{store, func() ([][]byte, error) { return r.registry.Signatures(ctx, store, digest) }})
	}
	var unasked string
	for _, each := range sources {
		signatures, err := each.read()
		if err != nil {
			unasked += "\n" + each.name + ": " + err.Error()
		}
		good, signers, err := v.verify(signatures, digest)
		if refusal = cmp.Or(refusal, err); len(good) > 0 {
			about.pass(each.name + " has its signature, by key " + strings.Join(signers, ", "))
			r.planSignature(digest, good)
			return
		}
	}
	if refusal != nil {
		about.fail("the cluster's keys do not verify its signature: "+refusal.Error(), "do not use this release until you know why")
		return
	}
	about.fail("neither the cluster, a bundle nor a store has its signature"+unasked,
		"use "+string(option.Bundle)+" with one that was made online, or `oc apply` the signature ConfigMap that oc-mirror wrote")
}

func (r *run) planSignature(digest string, signatures [][]byte) {
	r.plan("Add the release's signature to openshift-config-managed", func(ctx context.Context, isDryRun bool) error {
		var configMap object
		if err := yaml.Unmarshal(releasesig.ConfigMap(digest, signatures), &configMap); err != nil {
			return err
		}
		return r.client.CreateOrMerge(ctx, managedConfig, configMap, isDryRun)
	})
}
