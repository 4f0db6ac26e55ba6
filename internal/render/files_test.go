package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/render"
)

func TestAFileThatLooksSecretIsPrivate(t *testing.T) {
	files := render.Files{}
	files.Add("proxy", []byte("http://user:pass@proxy.example.com"))
	files.Add("plain", []byte("http://proxy.example.com"))
	assert.Equal(t, []string{"plain", "proxy"}, files.Paths())
	assert.Equal(t, "-rw-r--r-- -rw-------", files["plain"].Mode.String()+" "+files["proxy"].Mode.String())
}
