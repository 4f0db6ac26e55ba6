package discover

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// Survey adds what their BMCs know to the rows of a sheet. It changes no server.
type Survey struct {
	Trust configs.Trust
	// Remembered has the Inventories of an earlier survey, whose BMCs are not read again.
	Remembered, Inventories map[string]assetdir.Inventory
	// Confirm has the guesses. They may name options, so they must not go into a file.
	Confirm []string

	options workflow.Options
	sheet   *sheet.Sheet
	ports   []string
	// fallbackTrust is for the BMCs if the request says nothing.
	fallbackTrust config.BMCAccess
	isAsked       map[string]bool
	// lineOfMAC has the MACs of the hosts so far.
	lineOfMAC map[string]int
}

// NewSurvey returns one that has read nothing yet.
func NewSurvey(options workflow.Options, request Request, rows *sheet.Sheet) (*Survey, error) {
	trust, err := request.Trust()
	return &Survey{
		Trust: trust, Inventories: map[string]assetdir.Inventory{}, Confirm: []string{},
		options: options, sheet: rows, ports: request.Ports, isAsked: map[string]bool{}, lineOfMAC: map[string]int{},
	}, err
}

// AskToConfirm adds a guess, once.
func (s *Survey) AskToConfirm(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !s.isAsked[text] {
		s.isAsked[text] = true
		s.Confirm = append(s.Confirm, text)
	}
}

// label names a host in messages.
func (s *Survey) label(cluster *sheet.Cluster, host sheet.Host) string {
	if len(s.sheet.Clusters) > 1 {
		return cluster.Name + "/" + host.Hostname
	}
	return host.Hostname
}

// Hosts chooses the ports and the disk of each host of a cluster, after ReadBMCs.
func (s *Survey) Hosts(cluster *sheet.Cluster) (hosts []configs.Host, err error) {
	for _, row := range cluster.Hosts {
		host, label := configs.Host{Host: row}, s.label(cluster, row)
		inventory, isRead := s.Inventories[inventoryKey(row)]
		host.BMC = cmp.Or(inventory.Address, row.BMC)
		s.chooseDisk(&host, label, inventory.Disks)
		if host.Disk.Key == "" && (isRead || row.BMC == "") {
			s.AskToConfirm("%s: no disk is known, so the installer chooses the one to erase; "+
				"add rootDeviceHints if the host has several", label)
		}
		if err := s.choosePorts(&host, label, inventory.Ports); err != nil {
			return nil, err
		}
		// One BMC may be in two rows, under its name and under its address.
		for _, mac := range host.MACs {
			if first, isUsed := s.lineOfMAC[mac]; isUsed {
				s.sheet.Fail(row.Line, s.sheet.Title(sheet.BMC),
					fmt.Sprintf("this is the server of line %d: both have the MAC %s", first, mac), "give each host its own")
			}
			s.lineOfMAC[mac] = row.Line
		}
		hosts = append(hosts, host)
	}
	return hosts, s.sheet.Err()
}

// SheetIfSecret returns the sheet's name in the directory, if it lies there and holds passwords.
func (s *Survey) SheetIfSecret() []string {
	hasPasswords := slices.ContainsFunc(s.sheet.Clusters, func(cluster *sheet.Cluster) bool {
		return slices.ContainsFunc(cluster.Hosts, func(host sheet.Host) bool { return host.Password != "" })
	})
	if name, isInside := NameIn(s.options.Dir, s.sheet.Path); isInside && hasPasswords {
		return []string{name}
	}
	return nil
}

// NameIn returns a file's name from a directory, with slashes, if it lies below it.
func NameIn(dir, path string) (string, bool) {
	root, rootErr := filepath.Abs(dir)
	file, fileErr := filepath.Abs(path)
	name, err := filepath.Rel(root, file)
	return filepath.ToSlash(name), path != "" && cmp.Or(rootErr, fileErr, err) == nil && filepath.IsLocal(name)
}
