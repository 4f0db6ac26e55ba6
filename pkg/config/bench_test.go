package config_test

import (
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

func BenchmarkValidate500Hosts(b *testing.B) {
	loaded := config.LoadFS(files(testenv.LargeCluster(500)).fs(), config.Sources{})
	for b.Loop() {
		loaded.Validate(version.Version{})
	}
}
