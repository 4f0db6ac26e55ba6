package redfish

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
)

func TestHasBooted(t *testing.T) {
	const image = "http://192.0.2.1/x/agent.iso"
	server := httptest.NewServer(bmctest.Plain("SN"))
	defer server.Close()
	access := config.BMCAccess{Username: bmctest.Username, Password: bmctest.Password}
	endpoint, err := NewEndpoint(config.BMCHost{Address: server.URL, BMCAccess: access}, "", nil)
	require.NoError(t, err)
	require.NoError(t, With(t.Context(), endpoint, func(c *Client) error {
		is := func(want bool, when string) {
			got, err := c.HasBooted(t.Context(), image)
			require.NoError(t, err)
			assert.Equal(t, want, got, when)
		}
		is(false, "never armed")
		require.NoError(t, c.Arm(t.Context(), image))
		is(false, "armed")
		require.NoError(t, c.SetPower(t.Context(), On))
		is(true, "on")
		require.NoError(t, c.SetPower(t.Context(), Off))
		is(true, "off again")
		return nil
	}))
}
