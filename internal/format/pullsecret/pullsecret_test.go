package pullsecret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKeysMatchAsInPodman(t *testing.T) {
	for key, matches := range map[string]bool{
		"host:5000": true, "host:5000/a": true, "host:5000/a/b": true,
		"https://host:5000": true, "https://host:5000/": true, "https://host:5000/v2/": true, "http://host:5000/other": true,
		"host": false, "host:5000/": false, "host:5000/other": false, "host:5000/a/bc": false, "docker://host:5000": false,
	} {
		_, found := Secret{key: {}}.For("host:5000/a/b")
		assert.Equal(t, matches, found, key)
	}
	entry, _ := Secret{"https://host/a": {Auth: "URL"}, "host": {Auth: "host"}, "host/a": {Auth: "namespace"}}.For("host/a/b")
	assert.Equal(t, "namespace", entry.Auth)
	_, found := Secret{"https://index.docker.io/v1/": {}}.For("docker.io/library/a")
	assert.True(t, found)
}
