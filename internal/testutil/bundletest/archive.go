package bundletest

import (
	"archive/tar"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

// Archive is the files of an archive of oc-mirror v2, by name.
type Archive map[string]string

const storage = "docker/registry/v2/"

// BlobName returns the name of a blob in an archive.
func BlobName(digest string) string {
	hex := strings.TrimPrefix(digest, "sha256:")
	return storage + "blobs/sha256/" + hex[:2] + "/" + hex + "/data"
}

// Link adds a tag, named as in rhel9/support-tools:latest, and none of its blobs.
func (a Archive) Link(name, digest string) {
	repository, tag, _ := strings.Cut(name, ":")
	a[storage+"repositories/"+repository+"/_manifests/tags/"+tag+"/current/link"] = digest
	a[storage+"repositories/"+repository+"/_manifests/revisions/"+strings.Replace(digest, ":", "/", 1)+"/link"] = digest
}

// Add adds an image, and returns its digest. The name may hold %s, for the digest's hex.
func (a Archive) Add(name string, image v1.Image) string {
	digest := must(image.Digest())
	a.Link(strings.ReplaceAll(name, "%s", digest.Hex), digest.String())
	a[BlobName(digest.String())] = string(must(image.RawManifest()))
	a[BlobName(must(image.ConfigName()).String())] = string(must(image.RawConfigFile()))
	for _, layer := range must(image.Layers()) {
		a[BlobName(must(layer.Digest()).String())] = string(must(io.ReadAll(must(layer.Compressed()))))
	}
	return digest.String()
}

// AddRandom is Add for a small image.
func (a Archive) AddRandom(name string) string { return a.Add(name, must(random.Image(100, 1))) }

// AddRelease adds a release for x86_64 that was pushed with Mirrored, under the names that oc-mirror uses from 4.18.
func (a Archive) AddRelease(version string, pushed releasetest.Pushed, signature []byte) {
	pull := func(pullSpec string) v1.Image { return must(remote.Image(must(name.ParseReference(pullSpec)))) }
	tag, hex := version+"-x86_64", strings.TrimPrefix(pushed.Digest, "sha256:")
	a.Add("openshift/release-images:"+tag, pull(pushed.ByDigest))
	a.Add("openshift/release-images:sha256-"+hex+".sig", must(random.Image(10, 1)))
	a["working-dir/signatures/"+tag+"-sha256-"+hex] = string(signature)
	var tags []string
	for component, pullSpec := range pushed.Components {
		digest := a.Add("openshift/release:"+tag+"-"+component, pull(pullSpec))
		tags = append(tags, `{"name":"`+component+`","from":{"name":"`+releasetest.ComponentSource+"@"+digest+`"}}`)
	}
	a[ReferencesName(tag)] = `{"spec":{"tags":[` + strings.Join(tags, ",") + `]}}`
}

// ReferencesName returns the name of a release's list of components.
func ReferencesName(tag string) string {
	return "working-dir/hold-release/ocp-release/" + tag + "/release-manifests/image-references"
}

// After returns what a later run writes: all but the blobs of an earlier one.
func (a Archive) After(earlier Archive) Archive {
	later := maps.Clone(a)
	maps.DeleteFunc(later, func(name, _ string) bool {
		_, wasSent := earlier[name]
		return wasSent && !strings.Contains(name, "/repositories/") && !strings.HasPrefix(name, "working-dir/")
	})
	return later
}

// Write writes the archive to a path.
func (a Archive) Write(tb testing.TB, path string) {
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	file := must(os.Create(path))
	defer file.Close()
	writer := tar.NewWriter(file)
	for _, name := range slices.Sorted(maps.Keys(a)) {
		require.NoError(tb, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(a[name]))}))
		must(io.WriteString(writer, a[name]))
	}
	require.NoError(tb, writer.Close())
}

// FlipByte damages the middle of a file, and keeps its size.
func FlipByte(tb testing.TB, path string) {
	data := must(os.ReadFile(path))
	data[len(data)/2] ^= 1
	require.NoError(tb, os.WriteFile(path, data, 0o644))
}

// BlobPath returns where a bundle has a blob.
func BlobPath(dir, digest string) string {
	return filepath.Join(dir, "blobs", "sha256", strings.TrimPrefix(digest, "sha256:"))
}

// LayerOf returns the digest of an image's first layer.
func LayerOf(image v1.Image) string { return must(must(image.Layers())[0].Digest()).String() }
