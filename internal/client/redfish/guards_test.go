package redfish_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

func TestUUID(t *testing.T) {
	for given, want := range map[string]string{
		"4C4C4544-0035-3410-8050-C6C04F314733": "4c4c4544-0035-3410-8050-c6c04f314733",
		"00000000-0000-0000-0000-0000000000FF": "00000000-0000-0000-0000-0000000000ff",
		"00000000-0000-0000-0000-000000000000": "",
		"FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF": "",
		"":                                     "",
	} {
		b := plain(bmctest.Quirks{})
		b.System()["UUID"] = given
		require.NoError(t, redfish.With(t.Context(), serve(t, b), func(c *redfish.Client) error {
			assert.Equal(t, want, c.Facts().UUID)
			return nil
		}))
	}
}

func TestASystemIsKnownByItsOwnMACsAlone(t *testing.T) {
	const self, otherMAC = bmctest.SystemPath, "52:54:00:00:02:00"
	for name, c := range map[string]struct {
		listed          []string
		build           func(*bmctest.BMC)
		address         string
		isOurs, isWrong bool
	}{
		"its own chassis": {isOurs: true, build: func(b *bmctest.BMC) {
			b.AddChassis("1", mac, self)
			b.AddChassis("2", otherMAC, b.AddSystem("2"))
		}},
		"a shared chassis": {build: func(b *bmctest.BMC) { b.AddChassis("1", mac, self, b.AddSystem("2")) }},
		"only the chassis says that it is shared": {build: func(b *bmctest.BMC) {
			bmctest.At(b.AddChassis("1", mac, self), "Links")["ComputerSystems"] = []object{bmctest.Link(self), bmctest.Link("/2")}
		}},
		"only the other system says so": {build: func(b *bmctest.BMC) {
			bmctest.At(b.AddChassis("1", mac, self, b.AddSystem("2")), "Links")["ComputerSystems"] = []object{bmctest.Link(self)}
		}},
		"the chassis names another system": {build: func(b *bmctest.BMC) {
			bmctest.At(b.AddChassis("1", mac, self), "Links")["ComputerSystems"] = []object{bmctest.Link("/2")}
		}},
		"the chassis names none":  {build: func(b *bmctest.BMC) { delete(b.AddChassis("1", mac, self), "Links") }},
		"two systems list it":     {listed: []string{mac}, build: func(b *bmctest.BMC) { b.AddSystem("2", mac) }},
		"only the other lists it": {isWrong: true, build: func(b *bmctest.BMC) { b.AddSystem("2", mac) }},
		"each lists its own":      {isOurs: true, listed: []string{mac}, build: func(b *bmctest.BMC) { b.AddSystem("2", otherMAC) }},
		"its chassis has the other's": {build: func(b *bmctest.BMC) {
			b.AddChassis("1", mac, self)
			b.AddSystem("2", mac)
		}},
		"an alias in the address": {isOurs: true, listed: []string{mac}, address: self + "-alias", build: func(b *bmctest.BMC) {
			b.Resources[self+"-alias"] = b.System()
		}},
		"links that end in a slash": {isOurs: true, listed: []string{mac}, build: func(b *bmctest.BMC) {
			b.Resources["/redfish/v1/Systems"]["Members"] = []object{bmctest.Link(self + "/")}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			b := bmctest.Plain("S1", c.listed...)
			c.build(b)
			e := serve(t, b)
			e.Address.System = self
			if c.address != "" {
				e.Address.System = c.address
			}
			require.NoError(t, redfish.With(t.Context(), e, func(client *redfish.Client) error {
				found, err := client.Identify(t.Context(), []string{mac})
				if c.isWrong {
					assert.ErrorIs(t, err, redfish.ErrWrongServer)
				} else {
					assert.NoError(t, err)
				}
				assert.Equal(t, c.isOurs, found == mac)
				ports, err := client.Ports(t.Context())
				assert.Equal(t, c.isOurs, len(ports) > 0, "discover takes %v", ports)
				return err
			}))
		})
	}
}

func TestASystemThatCannotBeReadLeavesDoubt(t *testing.T) {
	for _, refused := range []string{"/Systems", "/Systems/2", "/Systems/2/Ports"} {
		b := plain(bmctest.Quirks{})
		b.AddSystem("2", mac)
		refusing(b, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, refused) })
		e := serve(t, b)
		e.Address.System = bmctest.SystemPath
		assert.ErrorContains(t, redfish.With(t.Context(), e, func(c *redfish.Client) error {
			_, err := c.Identify(t.Context(), []string{mac})
			return err
		}), "HTTP 403", refused)
	}
}

func refusing(b *bmctest.BMC, isRefused func(*http.Request) bool) {
	b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if isRefused(r) {
			bmctest.Refuse(w, http.StatusForbidden, "Base.1.0.InsufficientPrivilege")
			return
		}
		next(w, r)
	}
}

func endOverride(t *testing.T, e redfish.Endpoint) {
	t.Helper()
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error { return c.EndOverride(t.Context()) }))
}

func setPower(t *testing.T, e redfish.Endpoint, state string) {
	t.Helper()
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error { return c.SetPower(t.Context(), state) }))
}

func TestEndOverrideUnderARunningHost(t *testing.T) {
	for name, quirks := range map[string]bmctest.Quirks{
		"standard": {}, "sushy-tools": {AlwaysContinuous: true}, "AMI": {AlwaysContinuous: true, NeedsMode: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := plain(quirks)
			b.Resources["/redfish/v1"]["Vendor"] = name
			e := serve(t, b)
			require.NoError(t, boot(t.Context(), e))
			if !quirks.AlwaysContinuous { // this one does not spend Once
				b.Change(func() { bmctest.At(b.System(), "Boot")["BootSourceOverrideEnabled"] = "Once" })
			}
			before := len(b.State().Changes)
			endOverride(t, e)
			endOverride(t, e)
			assert.Equal(t, []string{"PATCH " + bmctest.SystemPath}, b.State().Changes[before:])
			setPower(t, e, redfish.Off)
			setPower(t, e, redfish.On)
			assert.Equal(t, []string{image, "disk"}, b.State().Boots)
			assert.Equal(t, []string{image}, b.State().Images)
		})
	}
}

func plainDell(model string) *bmctest.BMC {
	const action = "OemManager.ImportSystemConfiguration"
	b := plain(bmctest.Quirks{CDTarget: "Import"})
	manager := b.Resources[bmctest.ManagerPath]
	b.System()["Manufacturer"], manager["Model"] = "Dell Inc.", model
	manager["Actions"] = object{"Oem": object{"#" + action: object{"target": bmctest.ManagerPath + "/Actions/" + action}}}
	return b
}

func TestEndOverrideUndoesTheImportOfAnIDRAC8(t *testing.T) {
	b := plainDell("13G Monolithic")
	var imported []byte
	b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.Contains(r.URL.Path, "Import") {
			imported, _ = io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(imported))
		}
		next(w, r)
	}
	e := serve(t, b)
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error { return c.Arm(t.Context(), image) }))
	for _, power := range []string{redfish.Off, redfish.On} {
		endOverride(t, e)
		assert.Contains(t, string(imported), `"HostPowerState":"`+power+`"`)
		assert.Contains(t, string(imported), `"ShutdownType":"NoReboot"`)
		setPower(t, e, redfish.On)
	}
	assert.Equal(t, []string{"disk"}, b.State().Boots)
}

func TestEndOverrideSetsTheAttributeOfALaterIDRAC(t *testing.T) {
	const at, key = bmctest.ManagerPath + "/DellAttributes/1", "ServerBoot.1.FirstBootDevice"
	b := plainDell("17G Monolithic")
	b.Resources[at] = object{"Attributes": object{key: "vCD-DVD"}}
	b.Resources[bmctest.ManagerPath]["Links"] = object{"Oem": object{"Dell": object{"DellAttributes": []object{bmctest.Link(at)}}}}
	e := serve(t, b)
	endOverride(t, e)
	endOverride(t, e)
	assert.Equal(t, []string{"PATCH " + at}, b.State().Changes)
	assert.Equal(t, "Normal", bmctest.At(b.Resources[at], "Attributes")[key])
}

func TestAFailedArmEndsTheOverrideThoughTheEjectFails(t *testing.T) {
	b := plain(bmctest.Quirks{})
	hasFailed := false
	refusing(b, func(r *http.Request) bool {
		if !hasFailed && b.State().Override == "Cd" { // the override is read back
			hasFailed = true
			return true
		}
		return strings.Contains(r.URL.Path, "Eject")
	})
	require.Error(t, boot(t.Context(), serve(t, b)))
	assert.Empty(t, b.State().Override)
}
