package release

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// InBundle returns the release of a bundle that a request stands for.
func (r Request) InBundle(b *bundle.Bundle) (bundle.Release, error) {
	series, isSeries := SeriesOf(r.Name)
	if isSeries {
		if found := series.inBundle(b, r.Architecture); len(found) > 0 {
			r.Name = series.NameOf(found[0])
		}
	}
	pullSpec, err := r.PullSpec()
	if err != nil && !isSeries {
		return bundle.Release{}, err
	}
	var all []string
	var named []bundle.Release
	for _, each := range b.Releases() {
		all = append(all, each.Tag)
		if r.names(each, pullSpec) {
			named = append(named, each)
		}
	}
	for _, architecture := range []string{r.Architecture, "multi", ""} {
		if i := slices.IndexFunc(named, func(each bundle.Release) bool { return each.Architecture == architecture }); i >= 0 {
			return named[i], nil
		}
	}
	add := "add it with `bareboot bundle create " + b.Dir + "`"
	if len(named) > 0 {
		return bundle.Release{}, hint.Errorf("the bundle in %s has release %s for architecture %s, and the hosts are %s",
			b.Dir, named[0].Version, named[0].Architecture, r.Architecture).
			WithHint("%s and %s, or correct the architecture in the config", add, option.BundleArchitecture.Is(r.Architecture))
	}
	if len(all) == 0 {
		return bundle.Release{}, hint.Errorf("the bundle in %s has no release", b.Dir).WithHint("%s", add)
	}
	return bundle.Release{}, hint.Errorf("the bundle in %s lacks release %s: it has %s", b.Dir, r.Name, strings.Join(all, ", ")).
		WithHint("choose one of those with %s, or %s", option.Release, add)
}

func (r Request) names(release bundle.Release, pullSpec string) bool {
	if v := VersionOf(r.Name); !v.IsZero() {
		suffix := architectureSuffix.FindString(r.Name)
		return v == VersionOf(release.Version) && (suffix == "" || suffix == "-"+release.Architecture)
	}
	if digest := pullspec.Digest(pullSpec); digest != "" {
		return digest == release.Digest
	}
	return pullSpec != "" && pullSpec == release.Source
}

// getFromBundle returns nil, and no error, unless the bundle lists the digest.
func (c *Client) getFromBundle(ctx context.Context, digest string) (*remote.Descriptor, error) {
	if c.Bundle == nil || !slices.ContainsFunc(c.Bundle.Images(), func(image bundle.Image) bool { return image.Digest == digest }) {
		return nil, nil
	}
	reference, err := name.NewDigest("bundle.invalid/all@" + digest)
	if err != nil {
		return nil, err
	}
	return remote.Get(reference, remote.WithContext(ctx), remote.WithTransport(roundTripperFunc(c.answerFromBundle)),
		remote.WithRetryPredicate(func(error) bool { return false }))
}

// answerFromBundle lets the registry library read a bundle.
func (c *Client) answerFromBundle(request *http.Request) (response *http.Response, err error) {
	response = &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: request}
	switch kind, digest := path.Split(request.URL.Path); path.Base(kind) {
	case "manifests":
		var manifest bundle.Manifest
		manifest, err = c.Bundle.Manifest(digest)
		response.Header.Set("Content-Type", manifest.MediaType)
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(manifest.Data)), manifest.Size
	case "blobs":
		response.Body, response.ContentLength, err = c.Bundle.Verified(digest)
	}
	if err != nil {
		return nil, err
	}
	return response, nil
}

// bundleError finds the file behind a failure to read an image. A damaged layer often fails to unpack before its checksum is known.
func (c *Client) bundleError(ctx context.Context, pullSpec string, err error) error {
	if err == nil || isFinal(err) || ctx.Err() != nil {
		return err
	}
	return cmp.Or(c.Bundle.CheckContent(ctx, []bundle.Image{bundle.Extra(pullSpec)}, nil), err)
}

// Routes returns those that lead hosts to all images of a bundle. If an archive does not tell where the components
// of a release came from, the release itself is read.
func Routes(b *bundle.Bundle) []bundle.Route {
	catalogs := b.Catalogs() // their sources name the mirror itself
	images := slices.DeleteFunc(b.Images(), func(image bundle.Image) bool { return slices.Contains(catalogs, image) })
	reader := &Client{Bundle: b}
	for _, each := range b.Releases() {
		if slices.ContainsFunc(b.Components(each), func(image bundle.Image) bool { return image.Source != "" }) {
			continue
		}
		request := Request{Architecture: each.Architecture}
		if each.Architecture == "multi" || each.Architecture == "" {
			request.Architecture = "x86_64"
		}
		// An install of that release reports the error.
		_, components, _ := reader.ResolveAt(context.Background(), request, each.PullSpec())
		for name, pullSpec := range components {
			if component := each.Component(name, pullSpec); component.IsValid() {
				images = append(images, component)
			}
		}
	}
	return bundle.Routes(images)
}
