package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func loadExtending(t *testing.T, own, shared string) (*config.Config, []string) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"bareboot.yaml":      {Data: []byte(shared)},
		"auth.json":          {Data: []byte(`{"auths":{"shared.example":{"auth":"YTpi"}}}`)},
		"site/bareboot.yaml": {Data: []byte(own)},
	}))
	require.NoError(t, os.CopyFS(filepath.Join(root, "site"), os.DirFS("../../examples/single-node")))
	loaded := config.Load(filepath.Join(root, "site"), config.Sources{})
	var errors []string
	for _, d := range loaded.Validate(version.Version{}) {
		if d.Severity == config.SeverityError {
			errors = append(errors, d.String())
		}
	}
	return loaded, errors
}

func TestASiteTakesTheSharedKeysThatItLacks(t *testing.T) {
	loaded, errors := loadExtending(t, "extends: ../bareboot.yaml\nRelease: 4.19.1\nkernelArguments: []\n",
		"release: 4.20.2\nkernelArguments: [a=b]\npullSecretFile: auth.json\nbundle: usb/ocp\nbaseISO: http://192.0.2.1/a.iso\n")
	assert.Empty(t, errors)
	assert.Equal(t, config.Settings{
		Extends: "../bareboot.yaml", Release: "4.19.1", KernelArguments: []string{},
		PullSecretFile: "../auth.json", Bundle: "../usb/ocp", BaseISO: "http://192.0.2.1/a.iso",
	}, loaded.Settings)
	assert.Contains(t, string(loaded.Install.PullSecret), "shared.example")
}

func TestProblemsOfSharedSettingsNameTheirFile(t *testing.T) {
	const extends = "extends: ../bareboot.yaml\n"
	for _, each := range []struct{ own, shared, want string }{
		{extends, "\nrelaese: 4.20.2\n", `../bareboot.yaml:2:1: error: relaese: unknown key`},
		{extends, "kernelArguments:\n- a\n- b c\n", `../bareboot.yaml:3:3: error: kernelArguments[1]:`},
		{extends, "pullSecretFile: gone.json\n", `../bareboot.yaml:1:17: error: pullSecretFile:`},
		{extends, "extends: other.yaml\n", `../bareboot.yaml:1:10: error: extends: a shared file cannot extend another`},
		{"extends: ./bareboot.yaml\n", "", `bareboot.yaml:1:10: error: extends: this file extends itself`},
		{"extends: ../gone.yaml\n", "", `bareboot.yaml:1:10: error: extends:`},
	} {
		_, errors := loadExtending(t, each.own, each.shared)
		require.Len(t, errors, 1, each.want)
		assert.Contains(t, errors[0], each.want)
	}
	_, errors := loadExtending(t, extends, "# nothing yet\n")
	assert.Empty(t, errors)
}
