package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/version"
)

// Resolve looks a release up in the bundle, or else in its registry or mirrors.
func (c *Client) Resolve(ctx context.Context, request Request) (*Release, error) {
	patch, err := c.Newest(ctx, request)
	if err != nil {
		return nil, err
	}
	pullSpec, err := patch.PullSpec()
	if err != nil {
		return nil, err
	}
	// A pull spec with a digest names the repository that the hosts ask for, whatever the bundle's was.
	if c.Bundle != nil && pullspec.Digest(pullSpec) == "" {
		if bundled, err := patch.InBundle(c.Bundle); err == nil {
			pullSpec = bundled.PullSpec()
		}
	}
	r, _, err := c.ResolveAt(ctx, patch, pullSpec)
	if err != nil {
		return nil, err
	}
	r.Request = request
	return r, nil
}

// ResolveAt reads the release of a request under a pull spec. It also returns those of all its components, by name.
func (c *Client) ResolveAt(ctx context.Context, request Request, pullSpec string) (r *Release, components map[string]string, err error) {
	var mirroredTag string
	if named := VersionOf(request.Name); named.IsOKD() {
		mirroredTag = named.String() + "-" + request.Architecture // as `oc adm release mirror` tags it
	}
	err = c.eachLocation(ctx, pullSpec, mirroredTag, func(descriptor *remote.Descriptor) error {
		components = map[string]string{}
		r = &Release{
			Format:  lockFormat,
			Request: request,
			Image:   pullspec.Repository(pullSpec) + "@" + descriptor.Digest.String(),
			IsMulti: descriptor.MediaType.IsIndex(),
		}
		return r.read(descriptor, components)
	})
	if err != nil {
		return nil, nil, err
	}
	if named := VersionOf(request.Name); !named.IsZero() && named != r.Version {
		return nil, nil, hint.Errorf("%s holds release %s, not %s", pullSpec, r.Version, named).
			WithHint("mirror that release again, or use the pull spec to install this one")
	}
	return r, components, nil
}

// payload is the files of a release image that we read.
type payload struct{ references, metadata, bootImages []byte }

func (r *Release) read(descriptor *remote.Descriptor, components map[string]string) error {
	image, err := imageFor(descriptor, r.Request.Architecture)
	if err != nil {
		return err
	}
	imageConfig, err := image.ConfigFile()
	if err != nil {
		return err
	}
	if has := imageConfig.Architecture; has != "" && has != arch.OCI(r.Request.Architecture) {
		return wrongArchitecture(has, r.Request.Architecture)
	}
	var files payload
	err = scan(image, map[string]visitor{
		referencesFile:                        into(&files.references),
		"/release-manifests/release-metadata": into(&files.metadata),
		"/release-manifests/0000_50_installer_coreos-bootimages.yaml": into(&files.bootImages),
	}, func() bool { return false })
	if err != nil {
		return err
	}
	if err := r.fill(files, imageConfig.Config.Labels["io.openshift.release"], components); err != nil {
		return finalError{hint.Errorf("%s is not a release that bareboot can install: %w", r.Request.Name, err).
			WithHint("use an OpenShift or OKD release image of 4.14 or later")}
	}
	return nil
}

const referencesFile = "/release-manifests/image-references"

// imageReferences lists a release's images.
type imageReferences struct {
	Metadata struct{ Name string }
	Spec     struct {
		Tags []struct {
			Name string
			From struct{ Name string }
		}
	}
}

func (r *Release) fill(files payload, versionLabel string, components map[string]string) (err error) {
	var references imageReferences
	if json.Unmarshal(files.references, &references) != nil {
		return errors.New("it has no readable release-manifests/image-references")
	}
	var metadata struct {
		Version  string
		Previous []string
	}
	_ = json.Unmarshal(files.metadata, &metadata) // there are two more places to look
	r.Previous = metadata.Previous
	r.Version, err = version.Parse(cmp.Or(metadata.Version, references.Metadata.Name, versionLabel))
	if err != nil {
		return err
	}
	if !r.Version.IsSupported() {
		return fmt.Errorf("its version is %s", r.Version)
	}
	r.Components = map[string]string{}
	for _, tag := range references.Spec.Tags {
		components[tag.Name] = tag.From.Name
		if tag.Name == osImages || slices.Contains(hostComponents, tag.Name) {
			r.Components[tag.Name] = tag.From.Name
		}
	}
	if err := r.fillBaseISO(files.bootImages); err != nil {
		return fmt.Errorf("its list of boot images cannot be read: %w", err)
	}
	return r.check()
}

// stream is CoreOS stream metadata.
type stream struct {
	Architectures map[string]struct {
		Artifacts struct {
			Metal struct {
				Release string
				Formats struct {
					ISO struct{ Disk artifact }
					PXE struct{ Rootfs artifact }
				}
			}
		}
	}
}

type artifact struct{ Location, SHA256 string }

func (s stream) describe(iso *BaseISO, architecture string) {
	metal := s.Architectures[architecture].Artifacts.Metal
	iso.Build = metal.Release
	iso.SHA256 = metal.Formats.ISO.Disk.SHA256
	iso.URL = metal.Formats.ISO.Disk.Location
	iso.RootfsURL = metal.Formats.PXE.Rootfs.Location
}

func (r *Release) fillBaseISO(bootImages []byte) error {
	var configMap struct {
		Data struct{ Stream, Streams string }
	}
	if err := yaml.Unmarshal(bootImages, &configMap); err != nil {
		return err
	}
	var streams map[string]stream
	if err := json.Unmarshal([]byte(cmp.Or(configMap.Data.Streams, "{}")), &streams); err != nil {
		return err
	}
	name := r.streamFor(r.Request)
	chosen, isListed := streams[name]
	// The single stream is OKD's only one, and stays RHEL 9 in releases that have two.
	if !isListed && name != "rhel-10" {
		if err := json.Unmarshal([]byte(cmp.Or(configMap.Data.Stream, "{}")), &chosen); err != nil {
			return err
		}
	}
	r.BaseISO.Path = isoPath(plainPrefix, r.Request.Architecture)
	if name == "rhel-10" || name == "centos-10" && isListed {
		r.BaseISO.Path = isoPath(version10Prefix, r.Request.Architecture)
	}
	chosen.describe(&r.BaseISO, r.Request.Architecture)
	return nil
}
