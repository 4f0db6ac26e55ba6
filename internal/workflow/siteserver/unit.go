package siteserver

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/workflow"
)

// Unit returns a systemd unit that runs the services as this user. It first stores the registry's CA and login,
// since the unit may write nothing. arguments returns the program's for a directory and a bundle, which may be "".
func Unit(ctx context.Context, options workflow.Options, arguments func(dir, bundle string) []string) ([]byte, error) {
	assets, err := load(ctx, options)
	if err != nil {
		return nil, err
	}
	spec, err := assets.Inputs.Spec()
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(program, "/usr/") && !strings.HasPrefix(program, "/opt/") {
		assets.Warnf("The unit runs %s, which may not last, and which SELinux may not let systemd start; "+
			"copy it to /usr/local/bin, and print the unit with that copy", program)
	}
	dir, err := filepath.Abs(assets.Dir)
	if err != nil {
		return nil, err
	}
	unit := sitefiles.Unit{Cluster: spec.Cluster.Domain(), Dir: dir, UserID: os.Getuid()}
	var bundle string
	if options.Bundle != "" {
		if bundle, err = filepath.Abs(options.Bundle); err != nil {
			return nil, err
		}
	}
	unit.Command = append([]string{program}, arguments(dir, bundle)...)
	return unit.Render(), nil
}
