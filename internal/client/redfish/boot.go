package redfish

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
)

const (
	targetKey  = "BootSourceOverrideTarget"
	enabledKey = "BootSourceOverrideEnabled"
	modeKey    = "BootSourceOverrideMode"
)

// Arm leaves the system off, and set to boot an image once. Every step can be repeated.
func (c *Client) Arm(ctx context.Context, image string) error {
	slots, err := c.requireSlots(ctx)
	if err != nil {
		return err
	}
	if c.system.Boot == nil && !c.needsDellImport() {
		return hint.New("this system has no boot override", "update its BIOS, or boot it by hand")
	}
	// An iLO refuses a change of boot order while the host starts.
	if err := c.SetPower(ctx, Off); err != nil {
		return err
	}
	// Even our own image is ejected: an iDRAC shows one for a while after it is lost.
	hasEjected := false
	for i := range slots {
		if !slots[i].isFull() {
			continue
		}
		if err := c.eject(ctx, &slots[i]); err != nil {
			return during("eject slot "+slots[i].ID, err)
		}
		hasEjected = true
	}
	chosen, err := c.insertAnywhere(ctx, slots, image, hasEjected)
	if err != nil {
		c.disarm(ctx, image)
		return during("insert the image", err)
	}
	if err := c.bootOnceFrom(ctx, chosen); err != nil {
		c.disarm(ctx, image)
		return during("set the boot override", err)
	}
	return nil
}

// disarm undoes a failed Arm, even after an interrupt: the next power-on must not boot the installer.
// Its own errors are dropped, since the first failure is the one to report.
func (c *Client) disarm(ctx context.Context, image string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	_, _ = c.Eject(ctx, image)
	_ = c.EndOverride(ctx)
}

func (c *Client) bootOnceFrom(ctx context.Context, s slot) error {
	if c.needsDellImport() {
		return c.importDellFirstDevice(ctx, dellVirtualCD, object{})
	}
	settings, err := c.settings(ctx)
	if err != nil {
		return err
	}
	own := cmp.Or(c.system.Boot, &bootOverride{})
	values := c.overrideTo(c.cdTarget(s, slices.Concat(own.Targets, settings.Targets)), "Once")
	err = c.override(ctx, values)
	// AMI's firmware insists on the mode, also under the name of another vendor.
	if statusOf(err) == http.StatusBadRequest && values[modeKey] == nil && own.Mode != "" {
		values[modeKey] = own.Mode
		if c.override(ctx, values) == nil {
			return nil
		}
	}
	if err != nil && c.isMadeBy("lenovo") && ctx.Err() == nil {
		err = c.override(ctx, object{targetKey: "UefiTarget", "UefiTargetBootSourceOverride": s.ID, enabledKey: "Once"})
	}
	return err
}

func (c *Client) overrideTo(target, enabled string) object {
	values := object{targetKey: target, enabledKey: enabled}
	if own := c.system.Boot; c.isAMI() && own != nil && own.Mode != "" {
		values[modeKey] = own.Mode
	}
	return values
}

// settings returns the override of the system's settings object, which is empty if it has none.
func (c *Client) settings(ctx context.Context) (bootOverride, error) {
	var pending struct{ Boot bootOverride }
	if path := c.system.Settings.SettingsObject.Path; path != "" {
		if err := c.get(ctx, path, &pending); statusOf(err) != http.StatusNotFound {
			return pending.Boot, err
		}
	}
	return pending.Boot, nil
}

// currentOverride reads each value from where it is written.
func (c *Client) currentOverride(ctx context.Context) (target, enabled string, err error) {
	if err := c.refresh(ctx); err != nil {
		return "", "", err
	}
	settings, err := c.settings(ctx)
	own := cmp.Or(c.system.Boot, &bootOverride{})
	return *cmp.Or(settings.Target, own.Target, new("")), *cmp.Or(settings.Enabled, own.Enabled, new("")), err
}

// override sets the values, and reads them back.
func (c *Client) override(ctx context.Context, values object) error {
	mode := c.bootMode()
	if err := c.writeOverride(ctx, values); err != nil {
		return err
	}
	if err := c.awaitOverride(ctx, values); err != nil {
		return err
	}
	// Some Supermicros fall back to Legacy when the target is set. Other vendors refuse a mode that is sent alone.
	if !c.isMadeBy("supermicro") || mode == "" || c.bootMode() == mode {
		return nil
	}
	if err := c.patchBoot(ctx, c.system.Path, object{modeKey: mode}); err != nil {
		return during("restore the boot mode "+mode, err)
	}
	failure := hint.Errorf("the BMC changed the boot mode from %s, and does not change it back", mode).
		WithHint("set it in the BIOS, and update the firmware")
	isRestored := func() (bool, error) {
		err := c.refresh(ctx)
		return c.bootMode() == mode, err
	}
	if err := c.await(ctx, overrideTimeout, failure, isRestored); err != nil {
		return err
	}
	return c.awaitOverride(ctx, values)
}

func (c *Client) bootMode() string { return cmp.Or(c.system.Boot, &bootOverride{}).Mode }

// writeOverride writes each value to the settings object if that has it, else to the system.
func (c *Client) writeOverride(ctx context.Context, values object) error {
	settings, err := c.settings(ctx)
	if err != nil {
		return err
	}
	own, pending := object{}, object{}
	for key, value := range values {
		if key == enabledKey && settings.Enabled != nil || key != enabledKey && settings.Target != nil {
			pending[key] = value
		} else {
			own[key] = value
		}
	}
	if err := c.patchBoot(ctx, c.system.Path, own); err != nil {
		return err
	}
	return c.patchBoot(ctx, c.system.Settings.SettingsObject.Path, pending)
}

func (c *Client) patchBoot(ctx context.Context, path string, values object) error {
	if len(values) == 0 {
		return nil
	}
	return c.patch(ctx, request{path: path, body: object{"Boot": values}})
}

func (c *Client) awaitOverride(ctx context.Context, values object) error {
	failure := hint.New("the BMC accepted the override, but does not show it",
		"choose the virtual CD in the server's boot menu by hand")
	return c.await(ctx, overrideTimeout, failure, func() (bool, error) {
		target, enabled, err := c.currentOverride(ctx)
		if values[enabledKey] == "Disabled" {
			return enabled == "Disabled", err
		}
		// An emulator turns Once into Continuous.
		return target == values[targetKey] && enabled != "Disabled", err
	})
}

// Eject ejects the given images, or with none given any image. It reports whether there was one.
func (c *Client) Eject(ctx context.Context, images ...string) (found bool, err error) {
	slots, err := c.slots(ctx)
	if err != nil {
		return false, during("read the virtual media", err)
	}
	for _, s := range slots {
		if s.isFull() && (len(images) == 0 || slices.ContainsFunc(images, s.holds)) {
			wasInserted := s.Inserted
			if err := c.eject(ctx, &s); err != nil {
				return false, during("eject slot "+s.ID, err)
			}
			found = found || wasInserted
		}
	}
	return found, nil
}

// EndOverride ends a boot override to the virtual drive. It leaves the power and the media alone, so the host
// may be running from the image. Where the BMC shows that there is no such override, it only reads.
func (c *Client) EndOverride(ctx context.Context) error {
	err := c.endOverride(ctx)
	if c.needsDellImport() {
		err = errors.Join(err, c.endDellOverride(ctx))
	}
	return during("end the boot override", err)
}

func (c *Client) endOverride(ctx context.Context) error {
	target, enabled, err := c.currentOverride(ctx)
	if err != nil || enabled == "Disabled" || !slices.Contains([]string{"Cd", "UsbCd", "UefiTarget"}, target) {
		return err
	}
	if enabled != "Continuous" && c.override(ctx, object{enabledKey: "Disabled"}) == nil {
		return nil
	}
	// sushy-tools knows only a continuous override.
	return c.override(ctx, c.overrideTo("Hdd", enabled))
}
