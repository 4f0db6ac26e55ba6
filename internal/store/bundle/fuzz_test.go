package bundle_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

// checkBundle reads all of a bundle that opens.
func checkBundle(t *testing.T, dir string) {
	fuzztest.LimitAllocation(t, 128)
	b, err := bundle.Open(dir)
	if err != nil {
		return
	}
	for _, image := range b.Images() {
		require.True(t, image.IsValid(), "%#v", image)
		require.Contains(t, b.Tags(image.Repository), image.Tag)
	}
	for _, route := range bundle.Routes(b.Images()) {
		require.True(t, pullspec.IsPlain(route.Source) && pullspec.IsPlain(route.Path), "%#v", route)
	}
	for _, release := range b.Releases() {
		require.Subset(t, b.Images(), b.ImagesOf(release))
		_, _ = b.Signatures(release.Digest)
	}
	if b.CheckContent(t.Context(), b.Images(), nil) == nil {
		for _, image := range b.Images() {
			manifest, err := b.Manifest(image.Digest)
			require.NoError(t, err)
			require.Equal(t, image.Digest, bundle.DigestOf(manifest.Data))
		}
	}
}

// smallArchive has one manifest under every tag.
func smallArchive() bundletest.Archive {
	manifest := `{"schemaVersion":2,"config":{"digest":"` + bundle.DigestOf([]byte("{}")) + `","size":2}}`
	digest, filter := bundle.DigestOf([]byte(manifest)), strings.Repeat("f", 32)
	a := bundletest.Archive{
		"isc_1":                     config("alpha") + "  platform: {release: quay.io/a/release:4.20.2}\n  additionalImages: [{name: quay.io/a/b:1, targetRepo: c}]",
		bundletest.BlobName(digest): manifest, bundletest.BlobName(bundle.DigestOf([]byte("{}"))): "{}",
		bundletest.ReferencesName("4.20.2-x86_64"):                            `{"spec":{"tags":[{"name":"cli","from":{"name":"quay.io/a/art@` + digest + `"}}]}}`,
		"working-dir/signatures/" + digest[7:]:                                "signature",
		catalogDir + "filtered-catalogs/" + filter + "/digest":                "",
		catalogDir + "filtered-catalogs/" + filter + "/catalog-config/a.json": `{"schema":"olm.package","name":"alpha"}{"image":"quay.io/d:1"}`,
	}
	for _, name := range []string{"openshift/release-images:4.20.2-x86_64", "redhat/redhat-operator-index:" + filter, "c:1", "d:1"} {
		a.Link(name, digest)
	}
	return a
}

// The input is names and contents in turn, since no change to a name in an archive passes its header's checksum.
func FuzzArchivedFiles(f *testing.F) {
	var files []string
	for name, content := range smallArchive() {
		files = append(files, name+"\x00"+content)
	}
	slices.Sort(files)
	f.Add(strings.Join(files, "\x00"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		a := bundletest.Archive{}
		for pair := range slices.Chunk(strings.Split(text, "\x00"), 2) {
			a[strings.TrimRight(pair[0], "/")] = pair[len(pair)-1]
		}
		a.Write(t, filepath.Join(dir, first))
		checkBundle(t, dir)
	})
}

func FuzzDamagedArchive(f *testing.F) {
	path := filepath.Join(f.TempDir(), first)
	smallArchive().Write(f, path)
	whole, err := os.ReadFile(path)
	require.NoError(f, err)
	image := fuzztest.NewImage(whole)
	f.Add([]byte{}, uint16(0))
	f.Add(image.Edit(124, '7'), uint16(1500))
	f.Fuzz(func(t *testing.T, edits []byte, lost uint16) {
		data, undo := image.Damaged(edits)
		defer undo()
		require.NoError(t, os.WriteFile(path, data[:len(data)-int(lost)%len(data)], 0o600))
		checkBundle(t, filepath.Dir(path))
	})
}

func FuzzIndex(f *testing.F) {
	dir := stored(f)
	b, err := bundle.Open(dir)
	require.NoError(f, err)
	f.Add(`{"annotations":{"io.bareboot.bundle.format":"1"},"manifests":[{"digest":"` + b.Releases()[0].Digest + `","annotations":{` +
		`"org.opencontainers.image.ref.name":"openshift/release-images:4.20.2-x86_64","io.bareboot.source":"quay.io/a/b:1","io.bareboot.signed":"true"}}]}`)
	f.Fuzz(func(t *testing.T, index string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "index.json"), []byte(index), 0o600))
		checkBundle(t, dir)
	})
}

func FuzzParseManifest(f *testing.F) {
	blob := `{"digest":"sha256:` + strings.Repeat("a", 64) + `","size":1}`
	f.Add([]byte(`{"schemaVersion":2,"config":` + blob + `,"layers":[` + blob + `]}`))
	f.Add([]byte(`{"schemaVersion":2,"mediaType":"` + bundle.MediaTypes[2] + `","manifests":[` + blob + `]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		manifest, err := bundle.ParseManifest(data)
		if err != nil {
			return
		}
		require.Equal(t, bundle.DigestOf(data), manifest.Digest)
		require.Contains(t, bundle.MediaTypes, manifest.MediaType)
		for _, part := range slices.Concat(manifest.Children, manifest.Blobs) {
			require.Regexp(t, `^sha256:[0-9a-f]{64}$`, part.Digest)
			require.GreaterOrEqual(t, part.Size, int64(0))
		}
	})
}
