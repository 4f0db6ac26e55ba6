// Package release finds a release in a registry, records it in release.lock,
// and fetches its base ISO.
package release

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/version"
)

// LockFile is the name of the record in an asset directory.
const LockFile = "release.lock"

const lockFormat = 1

// The components of a release that an image needs, by their tags.
const (
	ServiceImage      = "agent-installer-api-server"
	AgentImage        = "agent-installer-node-agent"
	OrchestratorImage = "agent-installer-orchestrator"
	ControllerImage   = "agent-installer-csr-approver"
	osImages          = "machine-os-images"
)

var hostComponents = []string{ServiceImage, AgentImage, OrchestratorImage, ControllerImage}

// Request names a release for hosts of one kind.
type Request struct {
	// Name is a version, a series such as 4.20, or a pull spec.
	Name string `json:"name"`
	// Architecture is spelt as in x86_64.
	Architecture  string `json:"architecture"`
	OSImageStream string `json:"osImageStream,omitempty"`
}

// Release is a resolved release, and the content of release.lock.
type Release struct {
	Format  int             `json:"format"`
	Request Request         `json:"request"`
	Version version.Version `json:"version"`
	// Image is the pull spec for hosts: the source repository and the top-level digest.
	Image string `json:"image"`
	// IsMulti is set when Image is an index of several architectures.
	IsMulti    bool              `json:"multi,omitempty"`
	Components map[string]string `json:"components"`
	BaseISO    BaseISO           `json:"baseISO"`
	// Previous lists the versions that may upgrade to this one. The lock does not keep it.
	Previous []string `json:"-"`
}

// BaseISO is what a release says about its live ISO. Only Path is always known.
type BaseISO struct {
	// Path is its place in machine-os-images.
	Path      string `json:"path"`
	SHA256    string `json:"sha256,omitempty"`
	Build     string `json:"build,omitempty"`
	URL       string `json:"url,omitempty"`
	RootfsURL string `json:"rootfsURL,omitempty"`
}

// Satisfies reports whether the release is the one asked for.
func (r *Release) Satisfies(request Request) bool {
	return r.Request.Architecture == request.Architecture && r.streamFor(r.Request) == r.streamFor(request) && r.IsNamedBy(request.Name)
}

func (r *Release) streamFor(request Request) string {
	return cmp.Or(request.OSImageStream, r.Version.DefaultOSImageStream())
}

// ReadLock returns the release of a lock file, or nil if there is no such file.
func ReadLock(path string) (*Release, error) {
	damaged := func(err error) error {
		return hint.Errorf("%s is damaged: %w", path, err).WithHint("restore it, or remove it and use %s", option.Release)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, damaged(err)
	}
	var r Release
	err = yaml.Unmarshal(data, &r)
	// A newer format may not decode.
	if r.Format > lockFormat {
		return nil, hint.Errorf("%s has format %d, which a newer bareboot wrote", path, r.Format).
			WithHint("use that version, or remove the file and use %s", option.Release)
	}
	if err := cmp.Or(err, r.check()); err != nil {
		return nil, damaged(err)
	}
	return &r, nil
}

// Lock returns the text of release.lock.
func (r *Release) Lock() ([]byte, error) {
	data, err := yaml.Marshal(r)
	return append([]byte("# Written by bareboot. Remove it to look the release up again.\n"), data...), err
}

var plainURL = regexp.MustCompile(`^[\w.:/@\[\]%?=+~-]*$`)

// check also keeps a registry's or a file's text from becoming syntax on a host.
func (r *Release) check() error {
	if r.Format != lockFormat || r.Version.IsZero() || r.BaseISO.Path == "" {
		return errors.New("its format, version or base ISO is missing")
	}
	if !pullspec.IsValid(r.Image) || !strings.Contains(r.Image, "@sha256:") {
		return fmt.Errorf("%q is not a pull spec with a digest", r.Image)
	}
	for _, tag := range slices.Concat(hostComponents, slices.Sorted(maps.Keys(r.Components))) {
		if !pullspec.IsValid(r.Components[tag]) {
			return fmt.Errorf("it names no valid image for %s", tag)
		}
	}
	if iso := r.BaseISO; iso.SHA256 != "" && !isocache.IsChecksum(iso.SHA256) || !plainURL.MatchString(iso.URL+iso.RootfsURL) {
		return errors.New("the checksum or a URL of its base ISO is not valid")
	}
	return nil
}

// HostImages returns the pull specs that the hosts need, the release's first.
func (r *Release) HostImages() []string {
	images := []string{r.Image}
	for _, tag := range hostComponents {
		images = append(images, r.Components[tag])
	}
	return images
}

// MirrorImage returns the release's pull spec on its first mirror, or "".
func (r *Release) MirrorImage(rules mirror.Rules) string {
	repository := pullspec.Repository(r.Image)
	if mirrors, _ := rules.For(repository); len(mirrors) > 0 {
		return mirrors[0] + strings.TrimPrefix(r.Image, repository)
	}
	return ""
}

// PublicRegistries returns the registries for which the service must not ask
// the pull secret for an entry: those that are mirrored, and those that serve
// the release without one.
func (r *Release) PublicRegistries(secret pullsecret.Secret, rules mirror.Rules) []string {
	hosts := map[string]bool{"quay.io": true}
	for _, rule := range rules {
		hosts[pullspec.Host(rule.Source)] = true
	}
	for _, image := range append(r.HostImages(), r.MirrorImage(rules)) {
		// The service accepts only the bare host as a key.
		if _, known := secret[pullspec.Host(image)]; !known && image != "" {
			hosts[pullspec.Host(image)] = true
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}

// Digest returns the release's digest, which is the same in every registry.
func (r *Release) Digest() string {
	return strings.TrimPrefix(r.Image, pullspec.Repository(r.Image)+"@")
}
