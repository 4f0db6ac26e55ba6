package bmcaddr_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
)

func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"192.0.2.1", "fd00::1", "BMC.example.com:8443/redfish/v1/", "idrac-virtualmedia+http://[fe80::1%25eth0]:80/redfish/v1/Systems/a%2Fb",
		"ipmi://a", "https://root:pass/word@a",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := bmcaddr.Parse(text)
		if err != nil {
			return
		}
		require.NotEmpty(t, address.Host())
		require.Regexp(t, `^https?://[^/@?#\s]+$`, address.Origin)
		require.True(t, address.System == "" || strings.HasPrefix(address.System, "/"), address.System)
		for _, written := range []string{address.String(), address.ForVirtualMedia(text, false)} {
			again, err := bmcaddr.Parse(written)
			require.NoError(t, err, written)
			require.Equal(t, address, again)
		}
	})
}
