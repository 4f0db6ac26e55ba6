//go:build linux

package lab

import (
	"errors"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/iso"
)

// Object is a YAML mapping.
type Object = map[string]any

var small = Object{"cpuCores": 1, "memoryMiB": 256, "diskGB": 20}

// SmallMinimums are the hardwareMinimums that the guests meet.
var SmallMinimums = Object{"master": small, "worker": small, "singleNode": small}

// UseExample creates the asset directory from one of examples/, with the lab's
// registry as its mirror, the lab's CA and key, and minimums that small guests meet.
func (l *Lab) UseExample(name string) error {
	if err := os.CopyFS(l.Assets(), os.DirFS(filepath.Join(testenv.Root(), "examples", name))); err != nil {
		return err
	}
	site := Object{"sshKey": string(ssh.MarshalAuthorizedKey(l.sshKey.PublicKey()))}
	settings := Object{"release": l.Release, "hardwareMinimums": SmallMinimums}
	if l.Release == "" {
		settings["release"] = releasetest.ReleaseSource + "@" + l.pushed.Digest
		site["additionalTrustBundle"] = l.ca.PEM()
		site["imageDigestSources"] = []Object{
			{"source": releasetest.ReleaseSource, "mirrors": []string{Registry + "/ocp/release"}},
			{"source": releasetest.ComponentSource, "mirrors": []string{Registry + "/ocp/components"}},
		}
	} else {
		secret, err := os.ReadFile(l.PullSecret)
		if err != nil {
			return err
		}
		site["pullSecret"] = string(secret)
		site["proxy"] = Object{"httpsProxy": ProxyURL, "noProxy": ".example.com"}
		if l.BaseISO != basePath() {
			settings["baseISO"] = l.BaseISO
		}
	}
	return errors.Join(l.Set("install-config.yaml", site), l.Set("bareboot.yaml", settings))
}

// Set replaces top-level keys of a YAML file in the asset directory, and creates the file if it is missing.
func (l *Lab) Set(file string, values Object) error {
	return l.Edit(file, func(document Object) { maps.Copy(document, values) })
}

// Edit changes a YAML file in the asset directory.
func (l *Lab) Edit(file string, change func(Object)) error {
	path := filepath.Join(l.Assets(), file)
	document := Object{}
	text, _ := os.ReadFile(path)
	parseErr := yaml.Unmarshal(append(text, "\n"...), &document)
	if err := errors.Join(parseErr, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	if document == nil {
		document = Object{}
	}
	change(document)
	text, err := yaml.Marshal(document)
	return errors.Join(err, os.WriteFile(path, text, 0o600))
}

// Embed writes the base ISO with an embedded Ignition config, as an appliance builder would, and returns its path.
func (l *Lab) Embed(configPath string) (string, error) {
	config, readErr := os.ReadFile(configPath)
	base, err := iso.Open(l.BaseISO)
	if err := errors.Join(readErr, err); err != nil {
		return "", err
	}
	defer base.Close()
	image, embedErr := base.WithIgnition(config)
	file, err := os.Create(filepath.Join(l.Dir, "appliance.iso"))
	if err := errors.Join(embedErr, err); err != nil {
		return "", err
	}
	_, err = image.WriteTo(file)
	return file.Name(), errors.Join(err, file.Close())
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
