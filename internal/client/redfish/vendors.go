package redfish

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

func (c *Client) isMadeBy(names ...string) bool {
	vendor := strings.ToLower(c.root.Vendor + " " + c.system.Manufacturer)
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(strings.Fields(vendor), name) })
}

// isAMI covers the boards that run AMI's firmware under another name.
func (c *Client) isAMI() bool {
	return c.isMadeBy("ami", "megatrends", "asrockrack", "asrock") || strings.Contains(c.system.Model, "DGX")
}

// IsIDRAC goes by the vendor of the BMC, since a few of Dell's servers have another's.
func (c *Client) IsIDRAC() bool {
	vendor := strings.ToLower(cmp.Or(c.root.Vendor, c.system.Manufacturer))
	return slices.Contains(strings.Fields(vendor), "dell") && len(c.managers) > 0
}

// idrac returns the generation, 8 to 10, and the firmware's major version. It is 0 for another vendor.
func (c *Client) idrac() (generation, firmware int) {
	if !c.IsIDRAC() {
		return 0, 0
	}
	var server int
	_, _ = fmt.Sscanf(c.managers[0].Model, "%dG", &server)
	_, _ = fmt.Sscanf(c.managers[0].FirmwareVersion, "%d.", &firmware)
	switch {
	case server >= 17:
		return 10, firmware
	case server == 12 || server == 13:
		return 8, firmware
	}
	return 9, firmware
}

func (c *Client) inVendorOrder(slots []slot) []slot {
	generation, _ := c.idrac()
	// Lenovo keeps uploads in RDOC.
	slots = slices.DeleteFunc(slots, func(s slot) bool { return strings.HasPrefix(s.ID, "RDOC") || generation == 10 && s.ID != "1" })
	rank := func(s slot) int {
		switch {
		case s.Actions.Insert.Target != "":
			return 0
		case strings.HasPrefix(s.ID, "EXT"):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.ID, b.ID)) })
	return slots
}

// cdTarget returns the name of the virtual drive among the boot targets.
func (c *Client) cdTarget(s slot, allowed []string) string {
	isUSB := c.isMadeBy("supermicro") && s.legacy == nil && !strings.Contains(c.system.Model, "ARS-111GL-NHR")
	if isUSB && slices.Contains(allowed, "UsbCd") {
		return "UsbCd"
	}
	return "Cd"
}

// needsDellImport reports whether Cd would mean the physical drive.
func (c *Client) needsDellImport() bool {
	generation, firmware := c.idrac()
	return generation == 8 || generation == 10 || generation == 9 && firmware < 6
}

// The values of an iDRAC's first boot device.
const (
	dellVirtualCD = "VCD-DVD"
	dellNormal    = "Normal"
)

// importDellFirstDevice adds the settings to the other parameters of an import.
func (c *Client) importDellFirstDevice(ctx context.Context, device string, body object) error {
	body["ImportBuffer"] = `<SystemConfiguration><Component FQDD="iDRAC.Embedded.1">` +
		`<Attribute Name="ServerBoot.1#BootOnce">Enabled</Attribute>` +
		`<Attribute Name="ServerBoot.1#FirstBootDevice">` + device + `</Attribute></Component></SystemConfiguration>`
	body["ShareParameters"] = object{"Target": "ALL"}
	if generation, _ := c.idrac(); generation == 10 {
		body["ShareParameters"] = object{"Target": []string{"ALL"}}
	}
	for name, oem := range c.managers[0].Actions.Oem {
		if strings.HasSuffix(name, ".ImportSystemConfiguration") {
			return c.write(ctx, request{method: http.MethodPost, path: oem.Target, body: body, needsTask: true})
		}
	}
	return hint.New("this iDRAC offers no ImportSystemConfiguration", "update its firmware")
}

type attributeSet struct {
	link
	Attributes map[string]any
}

// dellAttributes reads the settings of the iDRAC itself.
func (c *Client) dellAttributes(ctx context.Context) ([]attributeSet, error) {
	own := slices.DeleteFunc(slices.Clone(c.managers[0].Links.Oem.Dell.DellAttributes), func(l link) bool {
		return path.Base(l.Path) != c.managers[0].ID
	})
	return readAll[attributeSet](ctx, c, own)
}

// endDellOverride undoes the import, which the system's Boot does not show.
func (c *Client) endDellOverride(ctx context.Context) error {
	const key = "ServerBoot.1.FirstBootDevice"
	sets, err := c.dellAttributes(ctx)
	if err != nil {
		return err
	}
	for _, set := range sets {
		device, isShown := set.Attributes[key].(string)
		if !isShown {
			continue
		}
		if !strings.EqualFold(device, dellVirtualCD) {
			return nil
		}
		return c.patch(ctx, request{path: set.Path, body: object{"Attributes": object{key: dellNormal}}})
	}
	// An iDRAC 8 shows no attributes. Unless told otherwise, an import may restart the host, and leaves it on.
	power := On
	if c.system.PowerState == Off {
		power = Off
	}
	return c.importDellFirstDevice(ctx, dellNormal, object{"ShutdownType": "NoReboot", "HostPowerState": power})
}

// legacyDrive is CfgCD, which older Supermicro X11 firmware has in place of a slot.
type legacyDrive struct {
	Host    string
	Path    string
	Actions struct {
		Mount   action `json:"#IsoConfig.Mount"`
		Unmount action `json:"#IsoConfig.UnMount"`
	}
	// collection lists a member only while an image is mounted.
	collection link
}

func (c *Client) legacySlots(ctx context.Context, collections []link) ([]slot, error) {
	for _, collection := range collections {
		if collection.Path == "" || !c.isMadeBy("supermicro") {
			continue
		}
		var page struct {
			Oem struct {
				VirtualMediaConfig link
				Supermicro         struct{ VirtualMediaConfig link }
			}
		}
		if err := c.get(ctx, collection.Path, &page); err != nil {
			return nil, err
		}
		if found := cmp.Or(page.Oem.Supermicro.VirtualMediaConfig, page.Oem.VirtualMediaConfig); found.Path != "" {
			s := slot{link: found, ID: "CfgCD", legacy: &legacyDrive{collection: collection}}
			err := c.rereadLegacy(ctx, &s)
			return []slot{s}, err
		}
	}
	return nil, nil
}

func (c *Client) rereadLegacy(ctx context.Context, s *slot) error {
	if err := c.get(ctx, s.Path, s.legacy); err != nil {
		return err
	}
	mounted, err := members[slot](ctx, c, s.legacy.collection)
	s.Actions.Insert, s.Actions.Eject = s.legacy.Actions.Mount, s.legacy.Actions.Unmount
	s.Inserted = slices.ContainsFunc(mounted, func(s slot) bool { return s.Inserted })
	s.Image = ""
	if s.Inserted {
		s.Image = s.legacy.Host + s.legacy.Path
	}
	return err
}

func (c *Client) insertLegacy(ctx context.Context, s *slot, image string, mount request) error {
	parsed, err := url.Parse(image)
	if err != nil {
		return err
	}
	location := object{"Host": parsed.Scheme + "://" + parsed.Host, "Path": parsed.Path}
	if err := c.patch(ctx, request{path: s.Path, body: location}); err != nil {
		return err
	}
	mount.body = object{}
	return c.write(ctx, mount)
}
