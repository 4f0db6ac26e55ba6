package build

import (
	"context"
	"path/filepath"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// AgentConfigTemplate writes a sample agent-config.yaml, and returns its path. One that exists is only checked.
func AgentConfigTemplate(ctx context.Context, options Options) (string, error) {
	options = options.WithDefaults()
	path := filepath.Join(options.Dir, config.AgentConfigFile)
	if len(checksums(options.Dir, config.AgentConfigFile)) > 0 {
		options.Logger.Warn(path + " exists, and is left as it is")
		return path, report(config.ValidateAgentConfig(options.Dir), options.OnDiagnostic)
	}
	dir, err := OpenDir(ctx, options)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if err := dir.Write(config.AgentConfigFile, data.AgentConfigTemplate, assetdir.Secret); err != nil {
		return "", err
	}
	return path, dir.Commit()
}
