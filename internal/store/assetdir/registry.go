package assetdir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/hint"
)

const (
	// RegistryFile holds the CA and the login of the site's registry. No new identity, and no destroy, touches it.
	RegistryFile   = Folder + "/registry.json"
	registryFormat = 1
)

// Registry is the content of RegistryFile.
type Registry struct {
	Format int `json:"format"`
	identity.Registry
}

// ReadRegistry returns nil if the directory has none yet.
func ReadRegistry(dir string) (*identity.Registry, error) {
	path := Path(dir, RegistryFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, hint.Wrap(err, "run as the user who built in this directory")
	}
	var stored Registry
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Format > registryFormat:
		return nil, hint.Errorf("%s has format %d, which a newer bareboot wrote", path, stored.Format).WithHint("use that version")
	case err != nil || stored.Format != registryFormat:
		err = errors.New("it is not the JSON that bareboot wrote") // the decoder's error may quote a secret
	default:
		err = stored.Check()
	}
	if err != nil {
		return nil, hint.Errorf("%s is damaged: %w", path, err).
			WithHint("restore it from a backup; without it the registry gets a new CA and login, which no earlier image or cluster has")
	}
	return &stored.Registry, nil
}

// EnsureRegistry returns the directory's, which it first makes and stages if there is none.
func (d *Dir) EnsureRegistry() (*identity.Registry, error) {
	if stored, err := ReadRegistry(d.root); stored != nil || err != nil {
		return stored, err
	}
	fresh, err := identity.NewRegistry()
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(Registry{registryFormat, fresh}, "", "  ")
	if err != nil {
		return nil, err
	}
	return &fresh, d.Write(RegistryFile, data, Secret)
}
