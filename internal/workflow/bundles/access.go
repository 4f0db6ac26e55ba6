// Package bundles has the workflows of a bundle: creating, listing and verifying it, and pushing it to a registry.
package bundles

import (
	"cmp"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
)

// Access is how registries are reached.
type Access struct {
	// PullSecretFile defaults to the logins of podman or docker.
	PullSecretFile string
	CAFile         string
	Insecure       bool
	// Mirrors are each SOURCE=MIRROR. A source with a mirror is not asked.
	Mirrors []string
}

func (a Access) client(options workflow.Options) (*release.Client, error) {
	client := &release.Client{Insecure: a.Insecure, AllowSource: options.AllowSource, Log: options.Logger}
	var err error
	if client.Secret, err = a.pullSecret(options); err != nil {
		return nil, err
	}
	if client.CABundle, err = ReadCAs(a.CAFile); err != nil {
		return nil, err
	}
	client.Mirrors, err = ParseMirrors(a.Mirrors)
	return client, err
}

// ReadCAs returns a file of PEM certificates, or nil for an empty path.
func ReadCAs(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	text, err := yamldoc.ReadText(path)
	if err != nil {
		return nil, hint.Errorf("%w", err).WithHint("check %s", option.RegistryCA)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(text) {
		return nil, hint.Errorf("%s has no PEM certificate", path).WithHint("convert it with `openssl x509 -inform der`")
	}
	return text, nil
}

// ParseMirrors reads pairs that are each SOURCE=MIRROR.
func ParseMirrors(pairs []string) (rules mirror.Rules, err error) {
	for _, pair := range pairs {
		source, location, _ := strings.Cut(pair, "=")
		if !pullspec.IsPlain(source) || !isLocation(location) {
			return nil, hint.Errorf("invalid %s", option.Mirrors).
				WithHint("write it as in quay.io/openshift-release-dev=registry.example.com/ocp, with no scheme, login or tag")
		}
		rules = append(rules, mirror.Rule{Source: source, Mirrors: []string{location}})
	}
	return rules, nil
}

// isLocation reports whether text is a registry, or a path in one.
func isLocation(text string) bool {
	return pullspec.IsValid(text+"/image:tag") && !strings.Contains(text, "@") && !strings.Contains(text, "//")
}

func (a Access) pullSecret(options workflow.Options) (pullsecret.Secret, error) {
	if path := cmp.Or(a.PullSecretFile, options.Getenv("REGISTRY_AUTH_FILE")); path != "" {
		return readPullSecret(path)
	}
	home, _ := os.UserHomeDir()
	for _, place := range [][]string{
		{options.Getenv("XDG_RUNTIME_DIR"), "containers", "auth.json"},
		{home, ".config", "containers", "auth.json"},
		{home, ".docker", "config.json"},
	} {
		if secret, err := readPullSecret(filepath.Join(place...)); place[0] != "" && err == nil {
			options.Infof("Using the logins in %s", filepath.Join(place...))
			return secret, nil
		}
	}
	return nil, nil
}

func readPullSecret(path string) (pullsecret.Secret, error) {
	text, err := ReadPullSecret(path)
	if err != nil {
		return nil, err
	}
	return pullsecret.Parse(pullsecret.Normalize(string(text)))
}

// ReadPullSecret returns the text of a file that holds a valid one.
func ReadPullSecret(path string) ([]byte, error) {
	const source = "use the file from https://console.redhat.com/openshift/install/pull-secret, or the auth.json of `podman login`"
	if strings.Contains(path, `"auth`) {
		return nil, hint.Errorf("%s is the secret itself", option.PullSecret).WithHint("save it in a file, and name that")
	}
	text, err := yamldoc.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.Errorf("there is no pull secret at %s", path).WithHint(source)
	}
	if err != nil {
		return nil, err
	}
	if _, err := pullsecret.Parse(pullsecret.Normalize(string(text))); err != nil {
		return nil, hint.Errorf("%s: %w", path, err).WithHint(source)
	}
	return text, nil
}
