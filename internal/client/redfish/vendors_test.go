package redfish_test

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// vendorFacts is what a client must find on a vendor's BMC. The system is set where the BMC has two.
type vendorFacts struct{ system, slot, mac, serial, wwn string }

func checkVendor(t *testing.T, b *bmctest.BMC, want vendorFacts) {
	e := serve(t, b)
	if want.system != "" {
		require.ErrorContains(t, boot(t.Context(), e), "has 2 systems: "+want.system)
	}
	e.Address.System = want.system
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error {
		found, err := c.Identify(t.Context(), []string{"52:54:00:00:09:09", want.mac})
		require.NoError(t, err)
		assert.Equal(t, want.mac, found)
		if want.mac != "" {
			_, err = c.Identify(t.Context(), []string{"0a:8f:c3:a5:8a:71", "be:3a:f2:b6:05:9f", bmctest.ManagerLinkMAC})
			assert.ErrorIs(t, err, redfish.ErrWrongServer, "the link to the BMC is not a port of the host")
		}
		disks, err := c.Disks(t.Context())
		assert.Contains(t, fmt.Sprint(disks), want.serial)
		assert.Contains(t, fmt.Sprint(disks), want.wwn)
		return err
	}))
	assert.Empty(t, b.State().Changes)
	setPower(t, e, redfish.Off)
	before := len(b.State().Changes)
	bootsTwice(t, b, e)
	assert.Contains(t, b.State().Changes[before], want.slot)
}

func TestRecordedVendors(t *testing.T) {
	t.Parallel()
	for vendor, want := range map[string]vendorFacts{
		"dell-idrac9":    {slot: "Systems/System.Embedded.1/VirtualMedia/1/", mac: "e4:3d:1a:13:27:f0", serial: "61X0A002TCD8"},
		"hpe-ilo5":       {slot: "VirtualMedia/2/", mac: "b8:3f:d2:d7:f7:4a", serial: "S6C1NA0TA01511", wwn: "0x600508b1001c2f6607d327ae65e786c6"},
		"hpe-ilo6":       {slot: "VirtualMedia/2/", mac: "58:a2:e1:03:96:f3", serial: "S70XNN0XC13973", wwn: "0x600062b2218e23802fdc23942a65f7aa"},
		"lenovo-xcc":     {slot: "VirtualMedia/EXT1", mac: "00:62:0b:4c:28:4e", serial: "233442ABA3AB"},
		"supermicro":     {slot: "VirtualMedia1/", mac: "7c:c2:55:79:3f:8e", serial: "S6CKNN0W502286"},
		"nvidia-openbmc": {slot: "VirtualMedia/USB1/", system: "/redfish/v1/Systems/System_0"},
	} {
		t.Run(vendor, func(t *testing.T) { checkVendor(t, bmctest.Recorded(t, vendor), want) })
	}
}

func like(t *testing.T, vendor string) *bmctest.BMC { return bmctest.Like(t, vendor, "S1", mac) }

func TestImitatedVendors(t *testing.T) {
	t.Parallel()
	for vendor, want := range map[string]vendorFacts{
		"dell-idrac9":    {slot: "Systems/1/VirtualMedia/1/", mac: mac, serial: "firstS1"},
		"hpe-ilo5":       {slot: "VirtualMedia/2/", mac: mac, serial: "secondS1", wwn: "0x600508b100112233445566778899aabb"},
		"lenovo-xcc":     {slot: "VirtualMedia/EXT1", mac: mac, serial: "firstS1"},
		"supermicro":     {slot: "VirtualMedia/CD1/", mac: mac, serial: "firstS1"},
		"nvidia-openbmc": {slot: "VirtualMedia/USB1/", mac: mac, serial: "firstS1", system: bmctest.SystemPath},
	} {
		t.Run(vendor, func(t *testing.T) { checkVendor(t, like(t, vendor), want) })
	}
}

// withFirmware turns an iDRAC into one of a generation on which only an import boots the virtual drive.
func withFirmware(b *bmctest.BMC, model, firmware string) *bmctest.BMC {
	for _, at := range []string{"/redfish/v1/Managers/iDRAC.Embedded.1", bmctest.ManagerPath} {
		if manager := b.Resources[at]; manager != nil {
			manager["Model"] = model
			manager["FirmwareVersion"] = firmware
		}
	}
	b.CDTarget = "Import"
	return b
}

// These BMCs were not recorded. Each is derived from a relative, by what other clients do for it.
func TestVariantsOfVendors(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, vendor string
		change       func(*bmctest.BMC)
	}{
		{"iDRAC 8", "dell-idrac9", func(b *bmctest.BMC) { delete(withFirmware(b, "13G Monolithic", "2.86.86.86").System(), "VirtualMedia") }},
		{"iDRAC 9 before 6", "dell-idrac9", func(b *bmctest.BMC) { withFirmware(b, "14G Monolithic", "5.10.50.00") }},
		{"iDRAC 10", "dell-idrac9", func(b *bmctest.BMC) { withFirmware(b, "17G Monolithic", "1.20.10.50") }},
		{"a slot for the console alone", "nvidia-openbmc", func(b *bmctest.BMC) {
			b.DeadSlots = []string{"USB1"}
			b.Resources["/redfish/v1/Systems"]["Members"] = []object{bmctest.Link(b.System()["@odata.id"].(string))}
		}},
		{"Lenovo without Cd", "lenovo-xcc", func(b *bmctest.BMC) {
			b.CDTarget = "UefiTarget"
			bmctest.At(b.System(), "Boot")["BootSourceOverrideTarget@Redfish.AllowableValues"] = []any{"UefiTarget"}
		}},
	} {
		run := func(t *testing.T, b *bmctest.BMC) {
			test.change(b)
			bootsTwice(t, b, serve(t, b))
		}
		t.Run(test.name+", imitated", func(t *testing.T) { run(t, like(t, test.vendor)) })
		t.Run(test.name+", recorded", func(t *testing.T) { run(t, bmctest.Recorded(t, test.vendor)) })
	}
}

func recordedError(t *testing.T, name string) []byte {
	data, err := os.ReadFile(testenv.SharedData(t, "redfish", "errors", name+".json"))
	require.NoError(t, err)
	return data
}

func errorBody(text string) []byte { return fmt.Appendf(nil, `{"error": {"message": %q}}`, text) }

// ami asks for each parameter of an insert with the given error.
func ami(protocol, method, user []byte) *bmctest.BMC {
	needs := map[string][]byte{"TransferProtocolType": protocol, "TransferMethod": method, "UserName": user}
	b := plain(bmctest.Quirks{NeedsMode: true, IfMatch: "strong", Needs: needs})
	b.Resources["/redfish/v1"]["Vendor"] = "AMI"
	return b
}

// These BMCs were not recorded, and are made up from what other clients do for them.
func TestDocumentedVendors(t *testing.T) {
	t.Parallel()
	for name, build := range map[string]func(*testing.T) *bmctest.BMC{
		"sushy-tools": func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{NoSessions: true, AlwaysContinuous: true}) },
		"AMI": func(*testing.T) *bmctest.BMC {
			return ami(errorBody("TransferProtocolType is missing"), errorBody("#/TransferMethod"), errorBody("no username"))
		},
		"AMI with recorded errors": func(t *testing.T) *bmctest.BMC {
			return ami(recordedError(t, "insert-needs-protocol-1"), recordedError(t, "insert-needs-method"), recordedError(t, "insert-needs-username"))
		},
		"Supermicro X11": func(*testing.T) *bmctest.BMC {
			drive := path.Dir(bmctest.SlotPath) + "/CfgCD"
			b := madeBy("Supermicro", bmctest.Quirks{})
			delete(b.Resources[bmctest.SlotPath], "Actions")
			b.Resources[path.Dir(drive)]["Oem"] = object{"Supermicro": object{"VirtualMediaConfig": bmctest.Link(drive)}}
			b.Resources[drive] = object{"Actions": object{
				"#IsoConfig.Mount":   object{"target": drive + "/Actions/IsoConfig.Mount"},
				"#IsoConfig.UnMount": object{"target": drive + "/Actions/IsoConfig.UnMount"},
			}}
			return b
		},
		"unquoted ETags": func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{IfMatch: "unquoted"}) },
		"no ETags":       func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{IfMatch: "absent"}) },
		"slow tasks":     func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{TaskPolls: 3}) },
	} {
		t.Run(name, func(t *testing.T) {
			b := build(t)
			bootsTwice(t, b, serve(t, b))
		})
	}
}

// rejecting answers each write to a path that contains part with an error.
func rejecting(b *bmctest.BMC, part string, status int, body []byte) *bmctest.BMC {
	return with(b, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, part) {
			next(w, r)
			return
		}
		w.WriteHeader(status)
		_, _ = w.Write(body)
	})
}

func TestRecordedErrorsAreQuoted(t *testing.T) {
	oldDell := withFirmware(bmctest.Recorded(t, "dell-idrac9"), "13G", "2.8")
	for want, b := range map[string]*bmctest.BMC{
		"HTTP 400: Base.1.5.GeneralError A general error": rejecting(plain(bmctest.Quirks{}), "Insert", 400, recordedError(t, "extended-info-is-object")),
		"LC068 Unable to perform the import":              rejecting(oldDell, "Import", 400, recordedError(t, "idrac-pending-job")),
	} {
		assert.ErrorContains(t, boot(t.Context(), serve(t, b)), want)
		assert.Empty(t, b.State().Boots)
		assert.Empty(t, b.State().Images)
	}
}

func TestInventory(t *testing.T) {
	const processors = bmctest.SystemPath + "/Processors"
	b := like(t, "hpe-ilo5")
	delete(b.System(), "ProcessorSummary")
	b.System()["Processors"] = bmctest.Link(processors)
	b.Resources[processors] = object{"Members": []object{bmctest.Link("/a"), bmctest.Link("/gone")}, "Members@odata.nextLink": "/page2"}
	b.Resources["/page2"] = object{"Members": []object{bmctest.Link("/b"), bmctest.Link("/gpu")}}
	b.Resources["/a"] = object{"ProcessorType": "CPU", "TotalThreads": 24}
	b.Resources["/b"] = object{"TotalThreads": 8}
	b.Resources["/gpu"] = object{"ProcessorType": "GPU", "TotalThreads": 1000}
	require.NoError(t, redfish.With(t.Context(), serve(t, b), func(c *redfish.Client) error {
		assert.Equal(t, 65536, c.Facts().MemoryMiB)
		threads, err := c.Threads(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 32, threads)
		disks, err := c.Disks(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []redfish.Disk{
			{Description: "RAID0 volume os", Bytes: 100 << 30, WWN: "0x600508b100112233445566778899aabb", IsVolume: true, Members: []string{"firstS1"}},
			{Description: "SSD second", Bytes: 120 << 30, Serial: "secondS1", IsSolidState: true},
		}, disks)
		require.NoError(t, c.Arm(t.Context(), image))
		images, err := c.Images(t.Context())
		assert.Equal(t, []string{image}, images)
		return err
	}))
}
