package bmc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// The types have only what we read, since gofish's own refuse a whole resource over one odd value.

type link struct {
	Path string `json:"@odata.id"`
}

type action struct {
	Target     string   `json:"target"`
	Info       string   `json:"@Redfish.ActionInfo"`
	ResetTypes []string `json:"ResetType@Redfish.AllowableValues"`
}

type serviceRoot struct {
	Vendor  string
	Systems link
	Links   struct{ Sessions link }
}

type bootOverride struct {
	Target  *string  `json:"BootSourceOverrideTarget"`
	Enabled *string  `json:"BootSourceOverrideEnabled"`
	Mode    string   `json:"BootSourceOverrideMode"`
	Targets []string `json:"BootSourceOverrideTarget@Redfish.AllowableValues"`
}

type system struct {
	link
	Manufacturer, Model, SerialNumber, UUID, PowerState   string
	Boot                                                  *bootOverride
	VirtualMedia, EthernetInterfaces, Storage, Processors link

	Settings         struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Links            struct{ ManagedBy, Chassis []link }
	ProcessorSummary struct{ LogicalProcessorCount int }
	MemorySummary    struct{ TotalSystemMemoryGiB float64 }
	Actions          struct {
		Reset action `json:"#ComputerSystem.Reset"`
	}
}

type manager struct {
	ID, Model, FirmwareVersion, DateTime string
	VirtualMedia                         link
	Actions                              struct{ Oem map[string]action }
	Links                                struct {
		Oem struct {
			Dell struct{ DellAttributes []link }
		}
	}
}

// links returns the members of a collection, from all its pages. One that is absent has none.
func (c *Client) links(ctx context.Context, collection link) (all []link, err error) {
	const maxPages = 100
	for path, n := collection.Path, 0; path != "" && n < maxPages; n++ {
		var page struct {
			Members []link
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := c.get(ctx, path, &page); err != nil && statusOf(err) != http.StatusNotFound {
			return nil, err
		}
		all, path = append(all, page.Members...), page.Next
	}
	return all, nil
}

// readAll reads the resources, without those whose links lead nowhere.
func readAll[T any](ctx context.Context, c *Client, links []link) (all []T, err error) {
	for _, each := range links {
		var resource T
		if err := c.get(ctx, each.Path, &resource); statusOf(err) == http.StatusNotFound {
			continue
		} else if err != nil {
			return nil, err
		}
		if linked, ok := any(&resource).(interface{ setPath(string) }); ok {
			linked.setPath(each.Path)
		}
		all = append(all, resource)
	}
	return all, nil
}

// setPath keeps the path that a resource was found by: its own may be absent or wrong.
func (l *link) setPath(path string) { l.Path = path }

func members[T any](ctx context.Context, c *Client, collection link) ([]T, error) {
	links, err := c.links(ctx, collection)
	if err != nil {
		return nil, err
	}
	return readAll[T](ctx, c, links)
}

func (c *Client) findSystem(ctx context.Context) error {
	if c.system.Path = c.endpoint.Address.System; c.system.Path == "" {
		paths, err := c.systemPaths(ctx)
		if err != nil {
			return err
		}
		if len(paths) != 1 {
			return fmt.Errorf("the BMC has %d systems: %s; add the right one's path to the address", len(paths), strings.Join(paths, ", "))
		}
		c.system.Path = paths[0]
	}
	err := c.refresh(ctx)
	if statusOf(err) == http.StatusNotFound {
		paths, _ := c.systemPaths(ctx)
		return fmt.Errorf("the BMC has no system %s; it has %s", c.system.Path, strings.Join(paths, ", "))
	} else if err != nil {
		return err
	}
	c.managers, err = readAll[manager](ctx, c, c.system.Links.ManagedBy)
	return err
}

func (c *Client) systemPaths(ctx context.Context) (paths []string, err error) {
	links, err := c.links(ctx, c.root.Systems)
	for _, each := range links {
		paths = append(paths, each.Path)
	}
	return paths, err
}

func (c *Client) refresh(ctx context.Context) error {
	var fresh system
	if err := c.get(ctx, c.system.Path, &fresh); err != nil {
		return err
	}
	c.statedPath, fresh.link = fresh.Path, c.system.link
	c.system = fresh
	return nil
}

// The states of power that the sequence waits for.
const (
	On  = "On"
	Off = "Off"
)

// SetPower turns the system On or Off at once, unless it is so already.
func (c *Client) SetPower(ctx context.Context, state string) error {
	isSet := func() (bool, error) {
		err := c.refresh(ctx)
		return c.system.PowerState == state, err
	}
	step := "power " + strings.ToLower(state)
	if done, err := isSet(); done || err != nil {
		return during(step, err)
	}
	kind, err := c.resetType(ctx, map[string][]string{On: {"On", "ForceOn"}, Off: {"ForceOff"}}[state])
	if err == nil {
		// A second reset would spend the one-time override.
		isUnderWay := func() bool { return orFalse(isSet)() || c.system.PowerState == "Powering"+state }
		err = c.write(ctx, request{method: http.MethodPost, path: c.system.Actions.Reset.Target, body: object{"ResetType": kind}, isDone: isUnderWay})
		if statusOf(err) != 0 && isUnderWay() {
			err = nil
		}
	}
	if err == nil {
		err = c.await(ctx, patience, "the BMC took the request, but the power does not change", isSet)
	}
	return during(step, err)
}

// resetType returns the first choice that the system allows, or the first if it does not say.
func (c *Client) resetType(ctx context.Context, choices []string) (string, error) {
	reset := c.system.Actions.Reset
	if reset.Target == "" {
		return "", errors.New("the system has no reset action; check the system's path in the address")
	}
	if len(reset.ResetTypes) == 0 && reset.Info != "" && len(choices) > 1 {
		var info struct {
			Parameters []struct{ AllowableValues []string }
		}
		_ = c.get(ctx, reset.Info, &info) // the usual type is still worth a try
		for _, parameter := range info.Parameters {
			reset.ResetTypes = append(reset.ResetTypes, parameter.AllowableValues...)
		}
	}
	return choices[max(slices.IndexFunc(choices, func(choice string) bool { return slices.Contains(reset.ResetTypes, choice) }), 0)], nil
}
