package bmcaddr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
)

func TestForVirtualMedia(t *testing.T) {
	for _, c := range []struct {
		written    string
		isIDRAC    bool
		want, host string
	}{
		{"bmc", false, "redfish-virtualmedia://bmc", "bmc"},
		{"2001:db8::1", true, "idrac-virtualmedia://[2001:db8::1]", "2001:db8::1"},
		{"idrac-redfish://bmc:8443", false, "idrac-virtualmedia://bmc:8443", "bmc"},
		{"ilo5-redfish://bmc", false, "ilo5-virtualmedia://bmc", "bmc"},
		{"redfish-virtualmedia+http://bmc/redfish/v1/Systems/1", true, "redfish-virtualmedia+http://bmc/redfish/v1/Systems/1", "bmc"},
	} {
		address, err := bmcaddr.Parse(c.written)
		require.NoError(t, err)
		assert.Equal(t, c.want, address.ForVirtualMedia(c.written, c.isIDRAC))
		assert.Equal(t, c.host, address.Host())
	}
}
