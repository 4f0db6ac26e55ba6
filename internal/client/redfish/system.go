package redfish

import (
	"context"
	"net/http"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// The types have only what we read, so that an odd value elsewhere in a resource does no harm.

type link struct {
	Path string `json:"@odata.id"`
}

type resourceStatus struct{ State string }

type action struct {
	Target     string   `json:"target"`
	Info       string   `json:"@Redfish.ActionInfo"`
	ResetTypes []string `json:"ResetType@Redfish.AllowableValues"`
	Protocols  []string `json:"TransferProtocolType@Redfish.AllowableValues"`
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
	Manufacturer, Model, SerialNumber, SKU, UUID, PowerState                 string
	Boot                                                                     *bootOverride
	VirtualMedia, EthernetInterfaces, NetworkInterfaces, Storage, Processors link

	Settings         struct{ SettingsObject link } `json:"@Redfish.Settings"`
	Links            struct{ ManagedBy, Managers, Chassis []link }
	ProcessorSummary struct{ LogicalProcessorCount int }
	MemorySummary    struct{ TotalSystemMemoryGiB float64 }
	Actions          struct {
		Reset action `json:"#ComputerSystem.Reset"`
	}
	TrustedModules []struct {
		InterfaceType string
		Status        resourceStatus
	}
	Oem struct {
		Hpe struct {
			DeviceDiscoveryComplete struct{ DeviceDiscovery string }
			Links                   struct{ SmartStorage link }
		}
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
		all = append(all, page.Members...)
		path = page.Next
	}
	return all, nil
}

// readAll reads the resources, without those whose links lead nowhere.
func readAll[T any](ctx context.Context, c *Client, links []link) (all []T, err error) {
	for _, each := range links {
		var resource T
		err := c.get(ctx, each.Path, &resource)
		if statusOf(err) == http.StatusNotFound {
			continue
		}
		if err != nil {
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
	c.system.Path = c.endpoint.Address.System
	if c.system.Path == "" {
		paths, err := c.systemPaths(ctx)
		if err != nil {
			return err
		}
		if len(paths) != 1 {
			return hint.Errorf("the BMC has %d systems: %s", len(paths), strings.Join(paths, ", ")).
				WithHint("add the right one's path to the address")
		}
		c.system.Path = paths[0]
	}
	err := c.refresh(ctx)
	if statusOf(err) == http.StatusNotFound {
		paths, _ := c.systemPaths(ctx)
		return hint.Errorf("the BMC has no system %s", c.system.Path).WithHint("it has %s", strings.Join(paths, ", "))
	}
	if err != nil {
		return err
	}
	managers := c.system.Links.ManagedBy
	if len(managers) == 0 {
		managers = c.system.Links.Managers // as on Huawei
	}
	c.managers, err = readAll[manager](ctx, c, managers)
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
	c.statedPath = fresh.Path
	fresh.link = c.system.link
	c.system = fresh
	return nil
}
