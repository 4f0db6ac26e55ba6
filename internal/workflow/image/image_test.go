package image_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
)

const isoName, stateMark = "test.x86_64.iso", "staged-with-the-image"

// newRecipe returns one whose system has only the base part, and that stages one more file.
func newRecipe(t *testing.T, dir string) (*image.Recipe, *sitetest.Log) {
	log := &sitetest.Log{}
	assets, resolved, err := workflow.LoadSite(t.Context(), workflow.Options{Dir: dir, Logger: log.Logger(), CacheDir: t.TempDir()})
	require.NoError(t, err)
	compose := func(dir *assetdir.Dir) (ignition.Part, identity.Tokens, error) {
		return ignition.Base(resolved.Site), identity.Tokens{}, dir.Write(stateMark, nil, assetdir.Public)
	}
	return &image.Recipe{Assets: assets, Site: resolved, Prefix: "test", Compose: compose}, log
}

func baseISO(t *testing.T, options isotest.Options) string {
	path := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, isotest.Write(path, options))
	return path
}

func open(t *testing.T, path string) *iso.Image {
	opened, err := iso.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}

func isFull(t *testing.T, path string) bool {
	_, err := open(t, path).File(media.RootfsPath)
	return err == nil
}

func TestAFullISOIsPrivateAndHoldsItsSystem(t *testing.T) {
	dir := sitetest.New(t).Set(config.SettingsFile, "kernelArguments", []string{"nosmt"}).Dir()
	recipe, _ := newRecipe(t, dir)
	paths, err := recipe.WriteISO(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(dir, isoName)}, paths)
	info, err := os.Stat(paths[0])
	require.NoError(t, err)
	assert.Equal(t, assetdir.Secret, info.Mode())
	arguments, _ := open(t, paths[0]).KernelArgs()
	assert.Contains(t, arguments, "nosmt")
	embedded, _ := open(t, paths[0]).Ignition()
	assert.Contains(t, string(embedded), "/root/.docker/config.json")
	assert.FileExists(t, filepath.Join(dir, stateMark))
}

func TestAFailedBuildLeavesNothing(t *testing.T) {
	dir := sitetest.New(t).Dir()
	recipe, _ := newRecipe(t, dir)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := recipe.WritePXE(cancelled, "")
	require.ErrorIs(t, err, context.Canceled)

	refusal := errors.New("refused")
	_, err = recipe.Open(t.Context(), func(image.Sums) error { return refusal })
	require.ErrorIs(t, err, refusal)

	recipe.Compose = func(*assetdir.Dir) (ignition.Part, identity.Tokens, error) {
		return ignition.Part{}, identity.Tokens{}, refusal
	}
	_, err = recipe.WriteISO(t.Context(), "")
	require.ErrorIs(t, err, refusal)
	written, _ := filepath.Glob(filepath.Join(dir, "test*"))
	assert.Empty(t, written)
	assert.NoFileExists(t, filepath.Join(dir, stateMark))
}

func TestTheBaseISOIsChosenInOrder(t *testing.T) {
	recipe, log := newRecipe(t, sitetest.New(t).Dir())
	named := func(id string) string { return baseISO(t, isotest.Options{VolumeID: id}) }
	chosen := func() string {
		set, err := recipe.Open(t.Context(), func(image.Sums) error { return nil })
		if err != nil {
			return err.Error()
		}
		defer set.Base.Close()
		return set.Base.VolumeID()
	}
	recipe.Site.Settings.BaseISO = ""
	require.NoError(t, image.RememberBase(&recipe.Assets.State, named("remembered"), "another release"))
	assert.Contains(t, chosen(), "machine-os-images", "the release's own")
	assert.Contains(t, log.String(), "was for another release")

	require.NoError(t, image.RememberBase(&recipe.Assets.State, "file://"+named("remembered"), recipe.Site.Release.Image))
	assert.Equal(t, "remembered", chosen())
	recipe.Site.Settings.BaseISO, _ = filepath.Rel(recipe.Assets.Dir, named("settings"))
	assert.Equal(t, "settings", chosen())
	variable := map[string]string{workflow.BaseISOVariable: named("variable")}
	recipe.Assets.Getenv = func(name string) string { return variable[name] }
	assert.Equal(t, "variable", chosen())
	recipe.Assets.BaseISO = named("option")
	assert.Equal(t, "option", chosen())
	recipe.Assets.BaseISO = "release"
	assert.Contains(t, chosen(), "machine-os-images")

	require.NoError(t, image.RememberBase(&recipe.Assets.State, "release", recipe.Site.Release.Image))
	assert.Zero(t, recipe.Assets.State.BaseISO)
}

func TestABaseISOThatCannotBootTheHostsIsRefused(t *testing.T) {
	dir := sitetest.New(t).Set(config.AgentConfigFile, "minimalISO", true).Set(config.AgentConfigFile, "bootArtifactsBaseURL", "http://files").Dir()
	recipe, _ := newRecipe(t, dir)
	minimal, err := recipe.WriteISO(t.Context(), "")
	require.NoError(t, err)
	for path, want := range map[string]string{
		minimal[0]: "is a minimal ISO",
		baseISO(t, isotest.Options{Architecture: "aarch64"}): "is for aarch64",
		baseISO(t, isotest.Options{NoMinimal: true}):         "minimalISO: the base ISO has no coreos/miniso.dat",
		filepath.Join(dir, config.AgentConfigFile):           "cannot use the base ISO",
	} {
		recipe.Assets.BaseISO = path
		_, err := recipe.WriteISO(t.Context(), "other.iso")
		assert.ErrorContains(t, err, want)
	}
}

func TestAMinimalISONeedsAURLForItsRootFileSystem(t *testing.T) {
	dir := sitetest.New(t).Dir()
	recipe, log := newRecipe(t, dir)
	recipe.Site.Cluster.IsExternal = true
	paths, err := recipe.WriteISO(t.Context(), "")
	require.NoError(t, err)
	assert.True(t, isFull(t, paths[0]))
	assert.Contains(t, log.String(), "WARN Platform external gets a full ISO")

	recipe.Site.Live.MinimalISO = true
	_, err = recipe.WriteISO(t.Context(), "")
	require.ErrorContains(t, err, "no URL is known")

	recipe.Site.Live.ArtifactsURL = "http://files"
	paths, err = recipe.WriteISO(t.Context(), "")
	require.NoError(t, err)
	assert.False(t, isFull(t, paths[0]))
	assert.Equal(t, filepath.Join(dir, "boot-artifacts", "test.x86_64-rootfs.img"), paths[1])
	assert.Contains(t, log.String(), "fetch http://files/test.x86_64-rootfs.img")

	recipe.Assets.BaseISO = baseISO(t, isotest.Options{VolumeID: "newer"})
	_, err = recipe.WritePXE(t.Context(), image.ArtifactsDirectory)
	require.NoError(t, err)
	assert.Contains(t, log.String(), "WARN "+isoName+" is a minimal ISO of another build")
}

func TestPXEFilesOfAnEarlierBuildAreRemoved(t *testing.T) {
	dir := sitetest.New(t).Set(config.AgentConfigFile, "bootArtifactsBaseURL", "http://files").Dir()
	recipe, _ := newRecipe(t, dir)
	names := func() string {
		_, err := recipe.WritePXE(t.Context(), "pxe/")
		require.NoError(t, err)
		paths, _ := filepath.Glob(filepath.Join(dir, "pxe", "*"))
		return strings.ReplaceAll(strings.Join(paths, " "), filepath.Join(dir, "pxe", "test.x86_64"), "")
	}
	assert.Equal(t, "-initrd.img -rootfs.img -vmlinuz .ipxe", names())
	recipe.Site.Live.ArtifactsURL = ""
	assert.Equal(t, "-initrd.img -rootfs.img -vmlinuz", names())
}

func TestSumsTellAnEditFromAnotherBareboot(t *testing.T) {
	dir := sitetest.New(t).Dir()
	recipe, _ := newRecipe(t, dir)
	sums := func() (sums image.Sums) {
		set, err := recipe.Open(t.Context(), func(given image.Sums) error {
			sums = given
			return nil
		})
		require.NoError(t, err)
		set.Base.Close()
		return sums
	}
	first := sums()
	assert.Equal(t, first, sums())

	recipe.Compose = func(*assetdir.Dir) (ignition.Part, identity.Tokens, error) {
		return ignition.Compose(), identity.Tokens{}, nil
	}
	otherCode := sums()
	assert.NotEqual(t, first.Image, otherCode.Image)
	assert.Equal(t, first.Inputs, otherCode.Inputs)

	require.NoError(t, os.WriteFile(filepath.Join(dir, config.AgentConfigFile), []byte("edited"), 0o600))
	assert.NotEqual(t, first.Inputs, sums().Inputs)
}
