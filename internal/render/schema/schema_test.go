package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/render/schema"
)

func TestEachFileHasItsOwnKeys(t *testing.T) {
	keys := map[string]string{
		"agent-config": "rendezvousIP", "bareboot": "baseISO", "bmc": "defaults", "install-config": "baseDomain", "nodes-config": "cpuArchitecture",
	}
	assert.Equal(t, []string{"agent-config", "bareboot", "bmc", "install-config", "nodes-config"}, schema.Names())
	for name, each := range schema.All() {
		assert.Equal(t, name+".yaml", each.Title)
		assert.Empty(t, each.Required, name)
		for owner, key := range keys {
			_, has := each.Properties.Get(key)
			assert.Equal(t, owner == name, has, "%s in %s", key, name)
		}
	}
}
