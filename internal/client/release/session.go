package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// Session copies many manifests and blobs as they are. It logs in to each repository once, and keeps its connections.
type Session struct {
	client       *Client
	repositories sync.Map
}

// MaxParallel is the number of requests at once for which connections are kept.
const MaxParallel = 32

// NewSession returns a session that has not connected yet.
func (c *Client) NewSession() *Session { return &Session{client: c} }

// ErrNotFound means that a registry has no such manifest.
var ErrNotFound = errors.New("not found")

// Manifest fetches the manifest of a pull spec, from the first of its locations that has it.
func (s *Session) Manifest(ctx context.Context, pullSpec string) (manifest bundle.Manifest, err error) {
	repository, digest := pullspec.Repository(pullSpec), pullspec.Digest(pullSpec)
	reference := digest
	if digest == "" {
		reference = strings.TrimPrefix(pullSpec, repository+":")
	}
	isMissingAt := map[string]bool{}
	err = s.client.tryLocations(ctx, pullSpec, func(location string) error {
		manifest, err = s.fetchManifest(ctx, location, reference)
		if err == nil && digest != "" && manifest.Digest != digest {
			err = hint.New("it sends another manifest than the one with that digest", "check the registry, and any proxy on the way")
		}
		isMissingAt[location] = statusOf(err) == http.StatusNotFound
		return err
	})
	if err != nil && !slices.Contains(slices.Collect(maps.Values(isMissingAt)), false) {
		return manifest, notFoundError{err}
	}
	return manifest, err
}

type notFoundError struct{ error }

func (e notFoundError) Unwrap() []error { return []error{e.error, ErrNotFound} }

func (s *Session) fetchManifest(ctx context.Context, location, reference string) (bundle.Manifest, error) {
	response, err := s.get(ctx, location, "manifests/"+reference, http.Header{"Accept": {strings.Join(bundle.MediaTypes, ", ")}})
	if err != nil {
		return bundle.Manifest{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, bundle.MaxManifestSize))
	if err != nil {
		return bundle.Manifest{}, err
	}
	manifest, err := bundle.ParseManifest(data)
	return manifest, hint.Wrap(err, "check that this is a registry, and that the image is not in Docker's schema 1")
}

// Download completes a blob of a repository. It goes on for as long as each try brings more of it.
func (s *Session) Download(ctx context.Context, repository string, blob *bundle.Download) error {
	for furthest := blob.Offset(); ; furthest = blob.Offset() {
		err := s.client.tryLocations(ctx, repository+"@"+blob.Digest, func(location string) error {
			isResumed := blob.Offset() > 0
			err := s.fetchBlob(ctx, location, blob)
			// What an earlier run left may have been damaged since.
			if isResumed && errors.Is(err, bundle.ErrWrongContent) {
				err = s.fetchBlob(ctx, location, blob)
			}
			if errors.Is(err, bundle.ErrWrongContent) {
				return hint.Wrap(bundle.ErrWrongContent, "check the registry's storage, and any proxy on the way")
			}
			return err
		})
		if err == nil || isFinal(err) || ctx.Err() != nil || blob.Offset() <= furthest {
			return err
		}
	}
}

func (s *Session) fetchBlob(ctx context.Context, location string, blob *bundle.Download) error {
	if blob.Offset() == blob.Size {
		return blob.Append(http.NoBody)
	}
	header := http.Header{}
	if blob.Offset() > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-%d", blob.Offset(), blob.Size-1))
	}
	response, err := s.get(ctx, location, "blobs/"+blob.Digest, header)
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return errors.Join(errMustRestart, blob.Restart())
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK && blob.Offset() > 0 { // the server ignores Range
		if err := blob.Restart(); err != nil {
			return err
		}
	}
	if err := blob.Append(response.Body); err != nil {
		return err
	}
	// Only a body that was read to its end leaves the connection open.
	_, _ = response.Body.Read(make([]byte, 1))
	return nil
}

// get returns a response only if it has what was asked for.
func (s *Session) get(ctx context.Context, location, path string, header http.Header) (*http.Response, error) {
	repository, next, err := s.connect(ctx, location)
	if err != nil {
		return nil, err
	}
	address := fmt.Sprintf("%s://%s/v2/%s/%s", repository.Scheme(), repository.RegistryStr(), repository.RepositoryStr(), path)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Header.Set("User-Agent", userAgent)
	response, err := next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
		response.Body.Close()
		return nil, &transport.Error{StatusCode: response.StatusCode}
	}
	return response, nil
}

// connection is the way to one repository.
type connection struct {
	mutex sync.Mutex
	next  http.RoundTripper
}

// connect has the library find out whether a registry speaks HTTPS, which also logs in.
func (s *Session) connect(ctx context.Context, location string) (name.Repository, http.RoundTripper, error) {
	repository, err := name.NewRepository(location, s.client.nameOptions(location)...)
	if err != nil {
		return repository, nil, err
	}
	stored, _ := s.repositories.LoadOrStore(location, &connection{})
	c := stored.(*connection)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.next == nil {
		own := s.client.registryTransport(repository, "pull")
		if c.next, err = transport.NewWithContext(ctx, repository.Registry, authn.Anonymous, own, nil); err != nil {
			return repository, nil, err
		}
	}
	return repository, c.next, nil
}
