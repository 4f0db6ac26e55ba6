package iso9660_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/format/iso9660"
)

func TestBoth32(t *testing.T) {
	assert.Equal(t, []byte{0x78, 0x56, 0x34, 0x12, 0x12, 0x34, 0x56, 0x78}, iso9660.Both32(0x12345678))
}
