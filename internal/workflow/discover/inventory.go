package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
)

const maxBMCsAtOnce = 64

// reading is one BMC that is asked.
type reading struct {
	host      sheet.Host
	label     string
	inventory assetdir.Inventory
	err       error
}

// inventoryKey changes with the cells that an inventory depends on.
func inventoryKey(host sheet.Host) string {
	return strings.Join(append([]string{host.BMC}, host.MACs...), " ")
}

// ReadBMCs reads those that are not Remembered. A row that has MACs can do without its BMC, unless that is another server's.
func (s *Survey) ReadBMCs(ctx context.Context, clusters ...*sheet.Cluster) error {
	var readings []*reading
	for _, cluster := range clusters {
		for _, host := range cluster.Hosts {
			if known, ok := s.Remembered[inventoryKey(host)]; ok {
				s.Inventories[inventoryKey(host)] = known
			} else if host.BMC != "" {
				readings = append(readings, &reading{host: host, label: s.label(cluster, host)})
			}
		}
	}
	if len(readings) > 1 {
		s.options.Infof("Reading %d BMCs", len(readings))
	}
	var group errgroup.Group
	group.SetLimit(maxBMCsAtOnce)
	for _, r := range readings {
		group.Go(func() error {
			r.err = withOptionHint(s.read(ctx, r))
			return nil
		})
	}
	_ = group.Wait()

	var errs []error
	for _, r := range readings {
		switch {
		case r.err == nil:
			s.Inventories[inventoryKey(r.host)] = r.inventory
		case len(r.host.MACs) == 0 || errors.Is(r.err, redfish.ErrWrongServer):
			errs = append(errs, fmt.Errorf("%s:%d: %s: %w", s.sheet.Path, r.host.Line, r.label, r.err))
		case r.host.Disk.Key == "":
			s.AskToConfirm("%s: its BMC was not read, so it has no disk hint: %v", r.label, r.err)
		default:
			s.AskToConfirm("%s: its BMC was not read: %v", r.label, r.err)
		}
	}
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (s *Survey) read(ctx context.Context, r *reading) error {
	access := s.fallbackTrust
	if s.Trust.Insecure || s.Trust.CAFile != "" {
		access.CAFile, access.Fingerprint, access.DisableCertificateVerification = s.Trust.CAFile, "", new(s.Trust.Insecure)
	}
	if s.Trust.LegacyTLS {
		access.LegacyTLS = new(true)
	}
	access.Username, access.Password, access.PasswordEnv, access.PasswordFile = r.host.Username, r.host.Password, r.host.PasswordEnv, ""
	endpoint, err := s.options.Endpoint(config.BMCHost{Address: r.host.BMC, BMCAccess: access})
	if err != nil {
		return err
	}
	return redfish.With(ctx, endpoint, func(client *redfish.Client) error {
		// A hub's Metal3 needs the system's path and the vendor's driver.
		address := endpoint.Address
		address.System = strings.TrimSuffix(client.Facts().Path, "/")
		r.inventory.Address = address.ForVirtualMedia(r.host.BMC, client.IsIDRAC())
		if err := r.readOrVerifyPorts(ctx, client); err != nil {
			return err
		}
		disks, err := client.Disks(ctx)
		for _, disk := range disks {
			r.inventory.Disks = append(r.inventory.Disks, assetdir.Disk{
				Description: disk.Description, Bytes: disk.Bytes, Serial: disk.Serial, WWN: disk.WWN, IsSpinning: disk.IsSpinning,
			})
		}
		return err
	})
}

func (r *reading) readOrVerifyPorts(ctx context.Context, client *redfish.Client) error {
	if len(r.host.MACs) > 0 {
		_, err := client.Identify(ctx, r.host.MACs)
		return err
	}
	ports, err := client.Ports(ctx)
	if err != nil {
		return err
	}
	if len(ports) == 0 {
		return hint.New("its BMC lists no MACs", "put the host's MAC in the mac column")
	}
	for _, port := range ports {
		r.inventory.Ports = append(r.inventory.Ports, assetdir.Port{ID: port.ID, MAC: port.MACs[0], HasLink: port.HasLink})
	}
	return nil
}

// withOptionHint replaces the hint of a TLS error, which names keys of a bmc.yaml that is not written yet.
func withOptionHint(err error) error {
	var advice string
	switch {
	case errors.As(err, new(*redfish.LegacyTLSError)):
		advice = fmt.Sprintf("if the BMC's firmware is old and cannot be updated, use %s", option.LegacyTLS)
	case errors.Is(err, redfish.ErrUntrusted):
		advice = fmt.Sprintf("use %s, or %s to skip TLS verification", option.CAFile, option.Insecure)
	default:
		return err
	}
	message, _ := hint.Split(err)
	return hint.New(message, advice)
}
