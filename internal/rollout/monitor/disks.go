package monitor

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	diskHintProblem = "disk-hint"
	// A host on a SAN can have hundreds.
	maxListedDisks = 12
)

// diskProblems says why the rendezvous host finds no disk for a host's hints. No check of the service fails for that.
func diskProblems(inventory assisted.Inventory, hints config.RootDeviceHints) []status.Problem {
	if hints == (config.RootDeviceHints{}) || len(inventory.Disks) == 0 || len(inventory.DisksFor(hints)) > 0 {
		return nil
	}
	message := fmt.Sprintf("No disk matches its rootDeviceHints (%s)", describeHints(hints))
	if slices.ContainsFunc(inventory.Disks, func(disk assisted.Disk) bool { return disk.Matches(hints) }) {
		message = fmt.Sprintf("Its rootDeviceHints (%s) match no disk that is eligible", describeHints(hints))
	} else if meant := nearHint(inventory, hints); meant != "" {
		message += ", but " + meant + " would"
	}
	return []status.Problem{{
		ID: diskHintProblem, Message: message + ". " + listDisks(inventory, hints), Remedy: "correct the hint" + apply,
	}}
}

func describeHints(hints config.RootDeviceHints) string {
	var byKey map[string]json.RawMessage
	text, _ := json.Marshal(hints)
	_ = json.Unmarshal(text, &byKey)
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		parts = append(parts, key+" "+strings.Trim(string(byKey[key]), `"`))
	}
	return strings.Join(parts, ", ")
}

// nearHint returns the service's spelling of hints that name one eligible disk in another way.
func nearHint(inventory assisted.Inventory, hints config.RootDeviceHints) string {
	respell := func(hint *string, value string) {
		// The agent writes a WWN with 0x, and a model with underscores.
		plain := strings.NewReplacer("0x", "", "_", "", " ", "")
		if *hint != "" && plain.Replace(strings.ToLower(*hint)) == plain.Replace(strings.ToLower(value)) {
			*hint = value
		}
	}
	var found []string
	for _, disk := range inventory.Disks {
		meant := hints
		respell(&meant.SerialNumber, disk.Serial)
		respell(&meant.WWN, disk.WWN)
		respell(&meant.Model, disk.Model)
		respell(&meant.Vendor, disk.Vendor)
		// udev makes several links to a disk, and the service knows one.
		if name := hints.DeviceName; name != "" && disk.ByPath != "" && (name == disk.ByID || name+".0" == disk.ByPath) {
			meant.DeviceName = disk.ByPath
		}
		if disk.Eligibility.IsEligible && disk.Matches(meant) {
			found = append(found, describeHints(meant))
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// listDisks gives each disk a line: first those that the hints match, then the eligible ones.
func listDisks(inventory assisted.Inventory, hints config.RootDeviceHints) string {
	var matching, eligible, others []string
	for _, disk := range inventory.Disks {
		line := disk.String()
		if hints.HCTL != "" && disk.HCTL != "" {
			line += ", hctl " + disk.HCTL
		}
		if hints.Vendor != "" && disk.Vendor != "" {
			line += ", vendor " + disk.Vendor
		}
		if !disk.Eligibility.IsEligible {
			line += ", not eligible: " + strings.TrimRight(strings.Join(disk.Eligibility.Reasons, ", "), ". ")
		}
		switch {
		case hints != (config.RootDeviceHints{}) && disk.Matches(hints):
			matching = append(matching, line)
		case disk.Eligibility.IsEligible:
			eligible = append(eligible, line)
		case disk.DriveType != "ODD" && !disk.IsInstallationMedia:
			others = append(others, line)
		}
	}
	lines := slices.Concat(matching, eligible, others)
	if len(lines) == 0 {
		return "The host has no disk"
	}
	if more := len(lines) - maxListedDisks; more > 0 {
		lines = append(lines[:maxListedDisks], fmt.Sprintf("and %d more, which `bareboot agent gather` lists", more))
	}
	return "The host has:\n  " + strings.Join(lines, "\n  ")
}
