package release

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// Findings is what the hosts would find when they pull a release.
type Findings struct {
	// Images counts the components, and Signatures the signatures that the nodes require.
	Images, Signatures int
	// Missing and Unsigned hold the components' names. The release's own image is "release".
	Missing, Unsigned []string
	// FirstUnsigned is the pull spec of the first signature that is missing.
	FirstUnsigned string
}

// SignedRepositories returns the repositories whose images the nodes refuse without a sigstore signature.
func (r *Release) SignedRepositories(featureSet string) []string {
	const prefix = "quay.io/openshift-release-dev/"
	switch v := r.Version; {
	case v.VerifiesComponentSignatures():
		return []string{prefix + "ocp-release", prefix + "ocp-v4.0-art-dev", prefix + "ocp-v5.0-art-dev"}
	case v.VerifiesReleaseSignature(), v.PreviewsReleaseSignature() && featureSet == "TechPreviewNoUpgrade":
		return []string{prefix + "ocp-release"}
	}
	return nil
}

// auditedImage is one image of a release, and what was found of it.
type auditedImage struct {
	name, pullSpec            string
	needsSignature, isPresent bool
	missingSignature          string
}

// Audit asks for every image of a release where the hosts will pull it, and
// for the signatures of those in the signed repositories.
func (c *Client) Audit(ctx context.Context, r *Release, signed []string) (Findings, error) {
	images, err := c.listImages(ctx, r)
	if err != nil {
		return Findings{}, err
	}
	auditor := &auditor{client: c, architecture: r.Request.Architecture}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, image := range images {
		image.needsSignature = slices.Contains(signed, pullspec.Repository(image.pullSpec))
		group.Go(func() error { return auditor.audit(ctx, image) })
	}
	if err := group.Wait(); err != nil {
		return Findings{}, err
	}
	found := Findings{Images: len(images) - 1}
	for _, image := range images {
		if image.needsSignature {
			found.Signatures++
		}
		if !image.isPresent {
			found.Missing = append(found.Missing, image.name)
		} else if image.missingSignature != "" {
			found.Unsigned = append(found.Unsigned, image.name)
			found.FirstUnsigned = cmp.Or(found.FirstUnsigned, image.missingSignature)
		}
	}
	return found, nil
}

// listImages returns the release's own image, and then its components by name.
func (c *Client) listImages(ctx context.Context, r *Release) ([]*auditedImage, error) {
	var references imageReferences
	err := c.eachLocation(ctx, r.Image, "", func(descriptor *remote.Descriptor) error {
		image, err := imageFor(descriptor, r.Request.Architecture)
		if err != nil {
			return err
		}
		var text []byte
		if err := scan(image, map[string]visitor{referencesFile: into(&text)}, func() bool { return text != nil }); err != nil {
			return err
		}
		return json.Unmarshal(text, &references)
	})
	if err != nil {
		return nil, err
	}
	images := []*auditedImage{{name: "release", pullSpec: r.Image}}
	for _, tag := range references.Spec.Tags {
		if locked, isLocked := r.Components[tag.Name]; isLocked && locked != tag.From.Name {
			return nil, hint.Errorf("%s names another image for %s than the release does", LockFile, tag.Name).
				WithHint("remove that file, and use %s", option.Release)
		}
		images = append(images, &auditedImage{name: tag.Name, pullSpec: tag.From.Name})
	}
	slices.SortFunc(images[1:], func(a, b *auditedImage) int { return strings.Compare(a.name, b.name) })
	return images, nil
}

// auditor logs in to each repository once.
type auditor struct {
	client       *Client
	architecture string
	pullers      sync.Map
}

// audit stops at the first location that has the image. So do the nodes, which look for the signature there alone.
func (a *auditor) audit(ctx context.Context, image *auditedImage) error {
	c := a.client
	repository := pullspec.Repository(image.pullSpec)
	var lastErr error
	for _, location := range c.locations(repository) {
		pullSpec := location + strings.TrimPrefix(image.pullSpec, repository)
		err := c.retry(ctx, location, func() error { return a.auditAt(ctx, image, pullSpec) })
		if err == nil {
			image.isPresent = true
			return nil
		}
		if statusOf(err) == http.StatusNotFound {
			continue
		}
		lastErr = failure{location, c.explain(location, err)}
		if isUnreachable(err) {
			lastErr = UnreachableError{lastErr}
		}
	}
	return lastErr
}

func (a *auditor) auditAt(ctx context.Context, image *auditedImage, pullSpec string) error {
	reference, options, err := a.client.reference(pullSpec, "pull")
	if err != nil {
		return err
	}
	fresh, err := remote.NewPuller(options...)
	if err != nil {
		return err
	}
	stored, _ := a.pullers.LoadOrStore(pullspec.Repository(pullSpec), fresh)
	puller := stored.(*remote.Puller)
	digest, err := a.pulledDigest(ctx, puller, reference)
	if err == nil && image.needsSignature {
		signature := reference.Context().Tag(digest.Algorithm + "-" + digest.Hex + ".sig")
		_, err = puller.Head(ctx, signature)
		if statusOf(err) == http.StatusNotFound {
			image.missingSignature = signature.String()
			return nil
		}
	}
	if err != nil && statusOf(err) != http.StatusNotFound {
		a.pullers.Delete(pullspec.Repository(pullSpec)) // it would remember a failed login
	}
	return err
}

// pulledDigest returns the digest of the image that a host runs: of an index, that of its architecture.
func (a *auditor) pulledDigest(ctx context.Context, puller *remote.Puller, reference name.Reference) (v1.Hash, error) {
	head, err := puller.Head(ctx, reference)
	if err != nil {
		return v1.Hash{}, err
	}
	if !head.MediaType.IsIndex() {
		return head.Digest, nil
	}
	index, err := puller.Get(ctx, reference)
	if err != nil {
		return v1.Hash{}, err
	}
	image, err := imageFor(index, a.architecture)
	if isFinal(err) { // some components exist for other architectures only
		return head.Digest, nil
	}
	if err != nil {
		return v1.Hash{}, err
	}
	return image.Digest()
}
