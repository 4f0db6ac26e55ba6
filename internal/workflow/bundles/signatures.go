package bundles

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// readKeys returns the built-in keys, and those of the files.
func readKeys(paths []string) (releasesig.Keys, error) {
	keys, err := releasesig.BuiltInKeys()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		text, err := yamldoc.ReadText(path)
		if err != nil {
			return nil, hint.Errorf("%w", err).WithHint("check %s", option.SignatureKeys)
		}
		more, err := releasesig.ParseKeys(text)
		if err != nil {
			return nil, hint.Errorf("%s has no OpenPGP public key: %w", path, err).WithHint("write it with `gpg --export --armor`")
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

// planSignatures fetches the OpenPGP signatures of each release that lacks good ones.
func (c *creation) planSignatures(ctx context.Context, keys releasesig.Keys) error {
	for name, image := range c.plan.images {
		if image.Repository != bundle.ReleaseRepository || image.IsSignature() {
			continue
		}
		stored, _ := c.writer.Signatures(image.Digest) // damaged ones are fetched again
		image.IsSigned = len(stored) > 0 && !slices.ContainsFunc(stored, func(signature []byte) bool {
			_, err := keys.Verify(signature, image.Digest)
			return err != nil && !errors.Is(err, releasesig.ErrUnknownKey)
		})
		if !image.IsSigned {
			signatures, err := c.fetchSignatures(ctx, image, keys)
			if err != nil {
				return err
			}
			c.plan.signatures[image.Digest], image.IsSigned = signatures, len(signatures) > 0
		}
		c.plan.images[name] = image
	}
	c.warnOfUnsignedImages()
	return nil
}

// fetchSignatures returns the good ones of the first store that has any. It fails if the stores have only bad ones.
func (c *creation) fetchSignatures(ctx context.Context, image bundle.Image, keys releasesig.Keys) ([][]byte, error) {
	stores := c.request.SignatureStores
	if len(stores) == 0 {
		stores = releasesig.Stores
	}
	var unasked []string
	var refusal error
	for _, store := range stores {
		address, err := url.Parse(store)
		if err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https" {
			return nil, hint.Errorf("invalid %s", option.SignatureStores).WithHint("use an http or https URL without a login")
		}
		signatures, err := c.client.Signatures(ctx, store, image.Digest)
		if err != nil {
			unasked = append(unasked, fmt.Sprintf("%s: %v", address.Host, err))
		}
		var good [][]byte
		for _, signature := range signatures {
			signer, err := keys.Verify(signature, image.Digest)
			if err != nil {
				refusal = fmt.Errorf("the signature of release %s at %s is refused: %w", image.Tag, address.Host, err)
				continue
			}
			c.Infof("Release %s is signed by key %s", image.Tag, signer)
			good = append(good, signature)
		}
		if len(good) > 0 {
			return good, nil
		}
	}
	return nil, c.judgeUnsigned(ctx, image, refusal, unasked)
}

func (c *creation) judgeUnsigned(ctx context.Context, image bundle.Image, refusal error, unasked []string) error {
	const effect = "so nothing shows who made it, and a cluster upgrades to it only by force"
	before, _ := c.writer.Tagged(image.Repository, image.Tag)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(refusal, releasesig.ErrUnknownKey):
		return hint.Errorf("%w", refusal).WithHint("if you trust that key, name its file with %s", option.SignatureKeys)
	case refusal != nil:
		return hint.Wrap(refusal, "do not install this release until you know why")
	case before.IsSigned:
		return hint.Errorf("the signature of release %s is lost, and no store gives it again", image.Tag).
			WithHint("check that this machine reaches the store, or use %s", option.SignatureStores)
	case len(unasked) > 0:
		c.Warnf("No OpenPGP signature could be fetched for release %s (%s), %s; run this again where the store can be reached",
			image.Tag, strings.Join(slices.Compact(unasked), "; "), effect)
	default:
		c.Warnf("Release %s has no OpenPGP signature, %s", image.Tag, effect)
	}
	return nil
}

// warnOfUnsignedImages finds a source, such as another mirror, that has dropped the sigstore signatures which nodes require.
func (c *creation) warnOfUnsignedImages() {
	for _, found := range c.plan.releases {
		required, missing := found.SignedRepositories(""), 0
		for _, image := range c.plan.images {
			if image.IsSignature() || !strings.HasPrefix(image.Tag, found.Version.String()+"-") ||
				!slices.Contains(required, pullspec.Repository(image.Source)) {
				continue
			}
			// Nodes check the image of their own architecture, and not the index.
			pulled := append(slices.Clone(c.plan.manifests[image.Digest].Children), bundle.Descriptor{Digest: image.Digest})[0]
			if !c.plan.has(image.Signature(pulled.Digest)) {
				missing++
			}
		}
		if missing > 0 {
			c.Warnf("The source has no sigstore signature for %d images of release %s, so the nodes refuse them; copy it from quay.io",
				missing, found.Version)
		}
	}
}
