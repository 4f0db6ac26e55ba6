package release

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
)

const userAgent = "bareboot"

// Client reads releases as the hosts will: with their credentials, mirrors and CAs.
type Client struct {
	Secret   pullsecret.Secret
	Mirrors  mirror.Rules
	CABundle []byte
	// AllowSource lets a repository whose mirrors all fail be read at its source.
	AllowSource bool
	// Insecure allows plain HTTP, and skips TLS verification.
	Insecure bool
	// Bundle, if set, takes the place of the network for the images that it has. An audit still asks where the hosts will.
	Bundle *bundle.Bundle
	// Direct has the addresses of registries, by host and port, that are reached without DNS or a proxy.
	Direct map[string]netip.AddrPort
	// IdleTimeout is how long a server may stay silent. Zero means 20 s.
	IdleTimeout time.Duration

	Cache isocache.Cache
	Log   *slog.Logger
	// Progress, if set, is called with the number of bytes downloaded.
	Progress func(done, total int64)

	// firstRetryPause replaces the default, for tests.
	firstRetryPause time.Duration
}

// locations returns where a repository may be read, in order.
func (c *Client) locations(repository string) []string {
	mirrors, blocked := c.Mirrors.For(repository)
	if len(mirrors) == 0 || c.AllowSource && !blocked {
		return append(mirrors, repository)
	}
	return mirrors
}

// eachLocation calls read on the bundle if that has the image, and else on the mirrors of a pull spec in order, until one works.
// Where the pull spec's tag is missing, otherTag is tried, unless it is empty.
func (c *Client) eachLocation(ctx context.Context, pullSpec, otherTag string, read func(*remote.Descriptor) error) error {
	if descriptor, err := c.getFromBundle(ctx, pullspec.Digest(pullSpec)); descriptor != nil || err != nil {
		if err == nil {
			err = read(descriptor)
		}
		return c.bundleError(ctx, pullSpec, err)
	}
	return c.tryLocations(ctx, pullSpec, func(location string) error {
		descriptor, err := c.get(ctx, location+strings.TrimPrefix(pullSpec, pullspec.Repository(pullSpec)))
		if otherTag != "" && statusOf(err) == http.StatusNotFound {
			descriptor, err = c.get(ctx, location+":"+otherTag)
		}
		if err != nil {
			return err
		}
		return read(descriptor)
	})
}

// tryLocations calls try with the repositories that may hold a pull spec, until one works.
func (c *Client) tryLocations(ctx context.Context, pullSpec string, try func(location string) error) error {
	var failures []failure
	reachedAny := false
	for _, location := range c.locations(pullspec.Repository(pullSpec)) {
		err := c.retry(ctx, location, func() error { return try(location) })
		if err == nil || isFinal(err) || ctx.Err() != nil {
			for _, failure := range failures {
				c.Log.Warn("Skipped " + failure.Error())
			}
			return err
		}
		failures = append(failures, failure{location, c.explain(location, err)})
		reachedAny = reachedAny || !isUnreachable(err)
	}
	if reachedAny {
		return c.cannotRead(pullSpec, failures)
	}
	return UnreachableError{c.cannotRead(pullSpec, failures)}
}

func (c *Client) get(ctx context.Context, pullSpec string) (*remote.Descriptor, error) {
	reference, options, err := c.reference(pullSpec, "pull")
	if err != nil {
		return nil, err
	}
	return remote.Get(reference, append(options, remote.WithContext(ctx))...)
}

func (c *Client) nameOptions(pullSpec string) []name.Option {
	if c.Insecure || isLoopback(pullspec.Host(pullSpec)) {
		return []name.Option{name.Insecure}
	}
	return nil
}

// reference prepares the library for some actions on a repository, such as "pull,push".
func (c *Client) reference(pullSpec, actions string) (name.Reference, []remote.Option, error) {
	reference, err := name.ParseReference(pullSpec, c.nameOptions(pullSpec)...)
	if err != nil {
		return nil, nil, err
	}
	// retry covers whole downloads, so the library need not try again on its own.
	return reference, []remote.Option{
		remote.WithTransport(c.registryTransport(reference.Context(), actions)),
		remote.WithUserAgent(userAgent),
		remote.WithRetryPredicate(func(error) bool { return false }),
		remote.WithRetryStatusCodes(http.StatusRequestTimeout),
	}, nil
}

// imageFor returns the image of a descriptor, or the one in an index for the hosts' architecture.
func imageFor(descriptor *remote.Descriptor, architecture string) (v1.Image, error) {
	if !descriptor.MediaType.IsIndex() {
		return descriptor.Image()
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var present []string
	for _, child := range manifest.Manifests {
		if child.Platform == nil || child.Platform.OS != "linux" {
			continue
		}
		if child.Platform.Architecture == arch.OCI(architecture) {
			return index.Image(child.Digest)
		}
		present = append(present, child.Platform.Architecture)
	}
	return nil, wrongArchitecture(strings.Join(present, ", "), architecture)
}

func wrongArchitecture(has, wants string) error {
	return finalError{hint.Errorf("the release is for architecture %s, and the hosts are %s (%s)", has, arch.OCI(wants), wants).
		WithHint("choose a release for them or a multi one, or correct the architecture in the config")}
}
