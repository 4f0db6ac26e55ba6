package bmctest

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
)

const ejectAction = "#VirtualMedia.EjectMedia"

// System returns the resource of the system that can be reset.
func (b *BMC) System() Object {
	for _, resource := range b.Resources {
		if At(resource, "Actions", "#ComputerSystem.Reset") != nil {
			return resource
		}
	}
	return nil
}

// override returns the Boot object that takes effect.
func (b *BMC) override() Object {
	settings := At(b.find(text(At(b.System(), "@Redfish.Settings", "SettingsObject")["@odata.id"])), "Boot")
	if settings["BootSourceOverrideTarget"] != nil {
		return settings
	}
	return At(b.System(), "Boot")
}

func (b *BMC) images() (images []string) {
	for _, resource := range b.Resources {
		if resource["Inserted"] == true {
			images = append(images, text(resource["Image"]))
		}
	}
	return images
}

func (b *BMC) shown(resource Object) Object {
	if !b.HidesEjectWhenEmpty || resource["Inserted"] != true {
		return resource
	}
	shown := maps.Clone(resource)
	shown["Actions"] = Object{ejectAction: Object{"target": text(resource["@odata.id"]) + "/Actions/VirtualMedia.EjectMedia"}}
	return shown
}

func refuse(w http.ResponseWriter, id string) bool {
	Refuse(w, http.StatusBadRequest, id)
	return false
}

// act carries out an action, or refuses it and returns false.
func (b *BMC) act(w http.ResponseWriter, target string, body Object) bool {
	owner, _, _ := strings.Cut(target, "/Actions/")
	resource, name := b.find(owner), path.Ext(target)
	switch {
	case resource == nil:
		Refuse(w, http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
		return false
	case b.isBusy():
		return refuse(w, "Fake.TaskNotAwaited")
	case name == ".Reset":
		return b.reset(w, text(body["ResetType"]))
	case name == ".EjectMedia":
		return b.eject(w, resource)
	case name == ".InsertMedia":
		for _, parameter := range slices.Sorted(maps.Keys(b.Needs)) {
			if body[parameter] == nil {
				w.WriteHeader(http.StatusBadRequest)
				_, _ = w.Write(b.Needs[parameter])
				return false
			}
		}
		if b.RefusesExtras && len(body) > 1 {
			return refuse(w, "Base.1.0.ActionParameterUnknown")
		}
		return b.insert(w, resource, text(body["Image"]))
	case name == ".Mount":
		return b.insert(w, b.find(path.Dir(owner)+"/CD1"), text(resource["Host"])+text(resource["Path"]))
	case name == ".UnMount":
		return b.eject(w, b.find(path.Dir(owner)+"/CD1"))
	case name == ".ImportSystemConfiguration":
		isVirtualCD := strings.Contains(text(body["ImportBuffer"]), `"ServerBoot.1#FirstBootDevice">VCD-DVD<`)
		b.bootsImported = isVirtualCD && At(body, "ShareParameters")["Target"] != nil
		return true
	}
	return refuse(w, "Base.1.0.ActionNotSupported")
}

func (b *BMC) insert(w http.ResponseWriter, slot Object, image string) bool {
	kinds, _ := slot["MediaTypes"].([]any)
	switch {
	case slot["Inserted"] == true:
		return refuse(w, "Base.1.0.ResourceInUse")
	case slices.Contains(b.DeadSlots, text(slot["Id"])), !slices.Contains(kinds, "CD") && !slices.Contains(kinds, "DVD"):
		return refuse(w, "Base.1.0.ActionNotSupported")
	case b.Machine != nil && b.Machine.Insert(image) != nil:
		return refuse(w, "IDRAC.2.8.RAC0720")
	}
	slot["Image"], slot["ImageName"], slot["Inserted"] = image, path.Base(image), true
	return true
}

func (b *BMC) eject(w http.ResponseWriter, slot Object) bool {
	if slot["Inserted"] != true || b.Machine != nil && b.Machine.Eject() != nil {
		return refuse(w, "Fake.NothingToEject")
	}
	slot["Inserted"] = false
	if !b.KeepsImageName {
		slot["Image"], slot["ImageName"] = nil, nil
	}
	return true
}

func (b *BMC) reset(w http.ResponseWriter, kind string) bool {
	system := b.System()
	state := strings.TrimPrefix(kind, "Force")
	if kind != "On" && kind != "ForceOff" || system["PowerState"] == state {
		Refuse(w, http.StatusConflict, "Fake.PowerStateUnchanged")
		return false
	}
	if state == "On" && b.conflictsLeft > 0 {
		b.conflictsLeft--
		Refuse(w, http.StatusConflict, "Base.1.18.ActionParameterValueConflict")
		return false
	}
	system["PowerState"] = state
	if state == "Off" {
		b.conflictsLeft = b.PowerOnConflicts
		return b.Machine == nil || b.Machine.PowerOff() == nil
	}
	booted := "disk"
	if b.choosesCD() {
		booted = b.images()[0]
	} else if b.Machine != nil {
		_ = b.Machine.Eject() // the lab's firmware would fall through to the CD
	}
	if b.FallsToLegacy && b.override()["BootSourceOverrideMode"] == "Legacy" {
		booted = "legacy"
	}
	b.boots = append(b.boots, booted)
	return b.Machine == nil || b.Machine.PowerOn() == nil
}

// Reboot is the server's own restart, which State.Boots leaves out. It reports whether the server boots its CD.
func (b *BMC) Reboot() (bootsCD bool) {
	b.Change(func() { bootsCD = b.choosesCD() })
	return bootsCD
}

// choosesCD makes the firmware's choice for one boot, which spends a one-time override.
func (b *BMC) choosesCD() bool {
	const enabled = "BootSourceOverrideEnabled"
	boot := b.override()
	isOverridden := b.bootsImported || boot[enabled] != "Disabled" && boot["BootSourceOverrideTarget"] == cmp.Or(b.CDTarget, "Cd")
	b.bootsImported = false
	if boot[enabled] == "Once" && !b.IgnoresOnce {
		boot[enabled] = "Disabled"
	}
	return len(b.images()) == 1 && (isOverridden || b.CDFirst)
}

func (b *BMC) patch(w http.ResponseWriter, resource, body Object) bool {
	_, isSlot := resource["Inserted"]
	switch {
	case body["Boot"] != nil:
		return b.patchBoot(w, At(resource, "Boot"), At(body, "Boot"))
	case !isSlot:
		maps.Copy(resource, body)
		return true
	case At(resource, "Actions", "#VirtualMedia.InsertMedia") != nil, b.NeedsInserted && body["Inserted"] == nil:
		return refuse(w, "Base.1.0.PropertyNotWritable")
	case body["Image"] == nil:
		return b.eject(w, resource)
	}
	return b.insert(w, resource, text(body["Image"]))
}

func (b *BMC) patchBoot(w http.ResponseWriter, boot, values Object) bool {
	const enabled, target = "BootSourceOverrideEnabled", "BootSourceOverrideTarget"
	_, hasMode := values["BootSourceOverrideMode"]
	switch {
	case b.RefusesBootWhileOn && b.System()["PowerState"] == "On":
		return refuse(w, "iLO.2.14.UnableToModifyDuringSystemPOST")
	case b.FallsToLegacy:
	case hasMode != b.NeedsMode && values[enabled] != "Disabled", b.AlwaysContinuous && values[target] == nil:
		return refuse(w, "Base.1.0.PropertyMissing")
	}
	for key, value := range values {
		allowed, isListed := boot[key+"@Redfish.AllowableValues"].([]any)
		if _, has := boot[key]; !has || isListed && !slices.Contains(allowed, value) {
			return refuse(w, "Base.1.0.PropertyValueNotInList")
		}
	}
	if !b.DropsOverride {
		maps.Copy(boot, values)
	}
	if b.FallsToLegacy && values[target] != nil {
		boot["BootSourceOverrideMode"] = "Legacy"
	}
	if b.AlwaysContinuous {
		boot[enabled] = "Continuous"
	}
	return true
}
