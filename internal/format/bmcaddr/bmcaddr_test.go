package bmcaddr_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.1": "https://192.0.2.1", " BMC.example.com:8443/redfish/v1/ ": "https://bmc.example.com:8443", "2001:db8::1": "https://[2001:db8::1]",
		"idrac:443": "https://idrac:443", "redfish:192.0.2.1": "https://192.0.2.1", "http://bmc/redfish/v1/Systems/1/": "http://bmc/redfish/v1/Systems/1",
		"idrac-virtualmedia+http://[2001:db8::1]:80/redfish/v1/Systems/System.Embedded.1": "http://[2001:db8::1]:80/redfish/v1/Systems/System.Embedded.1",
	} {
		address, err := bmcaddr.Parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, address.String())
	}
	for text, want := range map[string]string{"ipmi://192.0.2.1": "needs Redfish", "ftp://bmc": "scheme",
		"redfish+ftp://bmc": "scheme", "redfish://": "host", "https://a:b@bmc": "credentials"} {
		_, err := bmcaddr.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}
