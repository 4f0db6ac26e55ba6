package sitetest

import (
	"fmt"
	"net/http/httptest"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
)

// Rack is the fake BMCs of some hosts.
type Rack []*bmctest.BMC

// WithBMCs starts a BMC for each MAC, and lists them in bmc.yaml.
func (f Files) WithBMCs(macs ...string) Rack {
	text := fmt.Sprintf("defaults: {username: %q, password: %q}\nhosts:\n", bmctest.Username, bmctest.Password)
	var rack Rack
	for i, mac := range macs {
		bmc := bmctest.Plain(fmt.Sprint("SN", i), mac)
		bmc.Resources[bmctest.SystemPath+"/Storage/1/Drives/first"]["SerialNumber"] = fmt.Sprint("S", i) // as the disk hints have it
		server := httptest.NewServer(bmc)
		f.tb.Cleanup(server.Close)
		text += fmt.Sprintf("  - {macAddress: %q, address: %q}\n", mac, server.URL)
		rack = append(rack, bmc)
	}
	f.With(config.BMCFile, text)
	return rack
}

// Count returns the length of one list of each BMC's state.
func (r Rack) Count(list func(bmctest.State) []string) []int {
	counts := make([]int, len(r))
	for i, bmc := range r {
		counts[i] = len(list(bmc.State()))
	}
	return counts
}

// Boots returns what each power-on booted.
func Boots(state bmctest.State) []string { return state.Boots }

// Images returns what the virtual drives hold.
func Images(state bmctest.State) []string { return state.Images }

// Changes returns the writes that a BMC took.
func Changes(state bmctest.State) []string { return state.Changes }
