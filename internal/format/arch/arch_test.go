package arch_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/format/arch"
)

func TestSpellings(t *testing.T) {
	for name, want := range map[string][2]string{
		"": {"x86_64", "amd64"}, "amd64": {"x86_64", "amd64"}, "x86_64": {"x86_64", "amd64"},
		"arm64": {"aarch64", "arm64"}, "aarch64": {"aarch64", "arm64"}, "s390x": {"s390x", "s390x"},
	} {
		assert.Equal(t, want, [2]string{arch.RPM(name), arch.OCI(name)}, name)
	}
}
