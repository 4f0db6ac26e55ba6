package macaddr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/format/macaddr"
)

func TestNormalize(t *testing.T) {
	const want = "52:54:00:aa:bb:0f"
	for _, text := range []string{want, "52:54:00:aa:bb:0F", "52-54-00-aa-bb-0f", "5254.00aa.bb0f", "525400AABB0F", " " + want + "\n"} {
		assert.Equal(t, want, macaddr.Normalize(text), text)
	}
	for _, text := range []string{"", " Text ", "52:54", "525400AABB", "zz:54:00:aa:bb:0f"} {
		assert.Equal(t, text, macaddr.Normalize(text))
	}
}
