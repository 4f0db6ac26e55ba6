package releasetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/store/isocache"
)

// The repositories of a real release, by which a mirrored fake names itself.
const (
	ReleaseSource   = "quay.io/openshift-release-dev/ocp-release"
	ComponentSource = "quay.io/openshift-release-dev/ocp-v4.0-art-dev"
)

// Tags lists the components that run on hosts.
var Tags = []string{
	"agent-installer-api-server", "agent-installer-node-agent", "agent-installer-orchestrator", "agent-installer-csr-approver",
}

// Release describes a fake release.
type Release struct {
	Version string
	// Previous lists the versions that may upgrade to it.
	Previous []string
	// ISOs holds the path of a base ISO for each architecture, as in x86_64. More than one make a multi release.
	ISOs map[string]string
	// ListedSHA256 replaces the true checksum of the ISOs.
	ListedSHA256 string
	// Components holds images by tag. Each of Tags that it lacks is an image that cannot run.
	Components map[string]v1.Image
	// Mirrored has the release name its components by ComponentSource.
	Mirrored bool
	// Prefixes replaces the prefixes of the ISOs' names, which follow the version.
	Prefixes []string
	// IsUnsigned leaves out the sigstore signatures, as `oc adm release mirror` does.
	IsUnsigned bool
	Remote     []remote.Option
}

// Pushed is a release in a registry: <host>/ocp/release, with its components in <host>/ocp/components.
type Pushed struct {
	ByTag, ByDigest, Digest string
	// Components holds their pull specs in the registry.
	Components map[string]string
}

type object = map[string]any

// Push uploads the release, tagged as on quay.io.
func (r Release) Push(host string) (Pushed, error) {
	streams := map[string]any{}
	for architecture, path := range r.ISOs {
		sum, err := isocache.HashFile(path)
		if err != nil {
			return Pushed{}, err
		}
		streams[architecture] = streamOf(architecture, cmp.Or(r.ListedSHA256, sum))
	}
	stream := asJSON(object{"stream": "standin", "architectures": streams})
	pushed := Pushed{Components: map[string]string{}}
	var tags []object
	names := slices.Concat(Tags, []string{"machine-os-images"}, slices.Collect(maps.Keys(r.Components)))
	slices.Sort(names)
	for _, tag := range slices.Compact(names) {
		digest, err := r.push(host+"/ocp/components:"+r.Version+"-"+tag, func(architecture string) (v1.Image, error) {
			return r.component(tag, architecture, stream)
		})
		if err != nil {
			return Pushed{}, err
		}
		pushed.Components[tag] = host + "/ocp/components@" + digest
		named := pushed.Components[tag]
		if r.Mirrored {
			named = ComponentSource + "@" + digest
		}
		tags = append(tags, object{"name": tag, "from": object{"kind": "DockerImage", "name": named}})
	}
	suffix := "multi"
	if architectures := slices.Collect(maps.Keys(r.ISOs)); len(architectures) == 1 {
		suffix = architectures[0]
	}
	pushed.ByTag = fmt.Sprintf("%s/ocp/release:%s-%s", host, r.Version, suffix)
	references := object{
		"kind": "ImageStream", "apiVersion": "image.openshift.io/v1", "metadata": object{"name": r.Version}, "spec": object{"tags": tags},
	}
	bootImages := object{"kind": "ConfigMap", "data": r.bootImages(stream)}
	metadata := object{"kind": "cincinnati-metadata-v0", "version": r.Version}
	if r.Previous != nil {
		metadata["previous"] = r.Previous
	}
	var err error
	pushed.Digest, err = r.push(pushed.ByTag, func(architecture string) (v1.Image, error) {
		return Image(arch.OCI(architecture), v1.Config{Labels: map[string]string{"io.openshift.release": r.Version}}, []File{
			{Path: "release-manifests/image-references", Text: asJSON(references)},
			{Path: "release-manifests/release-metadata", Text: asJSON(metadata)},
			{Path: "release-manifests/0000_50_installer_coreos-bootimages.yaml", Text: asJSON(bootImages)},
		})
	})
	pushed.ByDigest = host + "/ocp/release@" + pushed.Digest
	return pushed, err
}

// streams returns the names of the release's OS streams, and the prefixes of their ISOs' names.
func (r Release) streams() map[string]string {
	isOKD, isVersion5 := strings.Contains(r.Version, "okd"), strings.HasPrefix(r.Version, "5.")
	switch {
	case isOKD && isVersion5:
		return map[string]string{"centos-10": "coreos10"}
	case !isOKD && (isVersion5 || strings.HasPrefix(r.Version, "4.23.")):
		return map[string]string{"rhel-9": "coreos", "rhel-10": "coreos10"}
	}
	return map[string]string{"": "coreos"}
}

func (r Release) bootImages(stream string) object {
	named := object{}
	for name := range r.streams() {
		if name == "" {
			return object{"stream": stream}
		}
		named[name] = json.RawMessage(stream)
	}
	return object{"stream": stream, "streams": asJSON(named)}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func streamOf(architecture, sum string) object {
	return object{"artifacts": object{"metal": object{"release": "9.6.20260101-0", "formats": object{
		"iso": object{"disk": object{"location": "https://boot-images.invalid/live." + architecture + ".iso", "sha256": sum}},
		"pxe": object{"rootfs": object{"location": "https://boot-images.invalid/rootfs." + architecture + ".img"}},
	}}}}
}

func (r Release) component(tag, architecture, stream string) (v1.Image, error) {
	if image := r.Components[tag]; image != nil {
		return image, nil
	}
	top := []File{{Path: "standin", Text: tag}}
	if tag != "machine-os-images" {
		return Image(arch.OCI(architecture), v1.Config{Cmd: []string{"/standin"}}, top)
	}
	sum, err := isocache.HashFile(r.ISOs[architecture])
	if err != nil {
		return nil, err
	}
	prefixes := r.Prefixes
	if prefixes == nil {
		prefixes = slices.Sorted(maps.Values(r.streams()))
	}
	var files []File
	for _, prefix := range prefixes {
		path := "coreos/" + prefix + "-" + architecture + ".iso"
		files = append(files, File{Path: "coreos/" + prefix + "-stream.json", Text: stream},
			File{Path: path, From: r.ISOs[architecture]}, File{Path: path + ".sha256", Text: cmp.Or(r.ListedSHA256, sum)})
	}
	return Image(arch.OCI(architecture), v1.Config{}, files, top)
}

// push uploads an image, or an index of one for each architecture, and returns the digest.
func (r Release) push(pullSpec string, imageFor func(architecture string) (v1.Image, error)) (string, error) {
	reference, err := name.ParseReference(pullSpec)
	if err != nil {
		return "", err
	}
	var index v1.ImageIndex = empty.Index
	var whole interface {
		remote.Taggable
		Digest() (v1.Hash, error)
	}
	for _, architecture := range slices.Sorted(maps.Keys(r.ISOs)) {
		image, err := imageFor(architecture)
		if err != nil {
			return "", err
		}
		if err := r.sign(reference.Context(), image); err != nil {
			return "", err
		}
		platform := &v1.Platform{OS: "linux", Architecture: arch.OCI(architecture)}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
		whole = index
		if len(r.ISOs) == 1 {
			whole = image
		}
	}
	if err := remote.Push(reference, whole, r.Remote...); err != nil {
		return "", err
	}
	digest, err := whole.Digest()
	return digest.String(), err
}

// sign uploads an empty image where the image's sigstore signature belongs.
func (r Release) sign(repository name.Repository, image v1.Image) error {
	if r.IsUnsigned {
		return nil
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	return remote.Push(repository.Tag("sha256-"+digest.Hex+".sig"), empty.Image, r.Remote...)
}
