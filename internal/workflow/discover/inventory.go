package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
)

// inventoriedRow is a row of the sheet with the inventory that its BMC reports.
type inventoriedRow struct {
	row
	// ports is read only for a row without MACs.
	ports []redfish.Port
	disks []redfish.Disk
	// bmcErr is why the inventory could not be read.
	bmcErr error
}

// readInventories reads all BMCs at once. A row that has MACs can do without its BMC, unless that is another server's.
func (d *discovery) readInventories(ctx context.Context, rows []row) error {
	d.rows = make([]inventoriedRow, len(rows))
	var group sync.WaitGroup
	for i := range rows {
		r := &d.rows[i]
		r.row = rows[i]
		if r.bmc != "" {
			group.Go(func() { r.bmcErr = withOptionHint(d.readInventory(ctx, r)) })
		}
	}
	group.Wait()

	var errs []error
	for _, r := range d.rows {
		switch {
		case r.bmcErr == nil:
		case len(r.macs) > 0 && !errors.Is(r.bmcErr, redfish.ErrWrongServer):
			d.askToConfirm("%s: its BMC was not read, so it has no disk hint: %v", r.hostname, r.bmcErr)
		default:
			errs = append(errs, fmt.Errorf("%s:%d: %s: %w", d.Sheet, r.line, r.hostname, r.bmcErr))
		}
	}
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (d *discovery) readInventory(ctx context.Context, r *inventoriedRow) error {
	endpoint, err := d.options.Endpoint(config.BMCHost{Address: r.bmc, BMCAccess: config.BMCAccess{
		Username: r.username, Password: r.password,
		CAFile: d.CAFile, DisableCertificateVerification: new(d.Insecure), LegacyTLS: new(d.LegacyTLS),
	}})
	if err != nil {
		return err
	}
	return redfish.With(ctx, endpoint, func(client *redfish.Client) (err error) {
		// A hub's Metal3 needs the system's path and the vendor's driver.
		address := endpoint.Address
		address.System = strings.TrimSuffix(client.Facts().Path, "/")
		r.bmc = address.ForVirtualMedia(r.bmc, client.IsIDRAC())
		if err := r.readOrVerifyPorts(ctx, client); err != nil {
			return err
		}
		r.disks, err = client.Disks(ctx)
		return err
	})
}

func (r *inventoriedRow) readOrVerifyPorts(ctx context.Context, client *redfish.Client) error {
	if len(r.macs) > 0 {
		_, err := client.Identify(ctx, r.macs)
		return err
	}
	ports, err := client.Ports(ctx)
	if err != nil {
		return err
	}
	if len(ports) == 0 {
		return hint.New("its BMC lists no MACs", "put the host's MAC in the mac column")
	}
	r.ports = ports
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
