// Package discover writes agent-config.yaml and bmc.yaml from a sheet of hosts and their BMCs' inventories.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// Request is the sheet and what holds for all its hosts.
type Request struct {
	// Sheet is the path of the CSV file.
	Sheet string
	Network
	RendezvousIP string
	NTPSources   []string
	// CAFile, Insecure and LegacyTLS say how to trust the BMCs.
	CAFile              string
	Insecure, LegacyTLS bool
	// Force replaces files that exist.
	Force bool
}

// Result is what was written, and what was guessed.
type Result struct {
	Files   []string `json:"files"`
	Confirm []string `json:"confirm"`
}

// host is a row, with what its BMC says.
type host struct {
	row
	ports []redfish.Port
	disks []redfish.Disk
	err   error
}

type discovery struct {
	Request
	hosts []*host
	// install is nil without an install-config.yaml.
	install           *config.InstallConfig
	hasMachineNetwork bool
	confirm           []string
}

func (d *discovery) ask(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(d.confirm, text) {
		d.confirm = append(d.confirm, text)
	}
}

// Run writes both files, or neither.
func Run(ctx context.Context, options workflow.Options, request Request) (Result, error) {
	options = options.WithDefaults()
	rows, err := readSheet(request.Sheet, func(text string) { options.Logger.Warn(text) })
	if err = cmp.Or(err, request.check()); err != nil {
		return Result{}, err
	}
	given := config.Load(options.Dir, config.Sources{})
	d := &discovery{Request: request, install: given.Install, hasMachineNetwork: given.Has(config.InstallConfigFile, "networking.machineNetwork"), confirm: []string{}}
	names := []string{config.AgentConfigFile}
	if slices.ContainsFunc(rows, func(r row) bool { return r.bmc != "" }) {
		names = append(names, config.BMCFile)
	}
	if err := d.refuseToOverwrite(options.Dir, names); err != nil {
		return Result{}, err
	}
	if d.CAFile != "" {
		if d.CAFile, err = filepath.Abs(d.CAFile); err != nil {
			return Result{}, err
		}
	}
	if err := d.readBMCs(ctx, options, rows); err != nil {
		return Result{}, err
	}
	texts := map[string][]byte{}
	if texts[config.AgentConfigFile], err = d.agentConfig(); err != nil {
		return Result{}, err
	}
	if texts[config.BMCFile], err = d.bmcConfig(); err != nil {
		return Result{}, err
	}
	return d.write(ctx, options, names, texts)
}

func (d *discovery) refuseToOverwrite(dir string, names []string) error {
	for _, name := range names {
		if _, err := os.Lstat(assetdir.Path(dir, name)); err == nil && !d.Force {
			return fmt.Errorf("%s exists, and is left as it is; move it away, or give --force to replace it", assetdir.Path(dir, name))
		}
	}
	return nil
}

func (d *discovery) write(ctx context.Context, options workflow.Options, names []string, texts map[string][]byte) (Result, error) {
	dir, err := options.OpenDir(ctx)
	if err != nil {
		return Result{}, err
	}
	defer dir.Close()
	result := Result{Confirm: d.confirm}
	err = d.refuseToOverwrite(options.Dir, names) // reading the BMCs took time
	for _, name := range names {
		err = cmp.Or(err, dir.Write(name, texts[name], assetdir.Secret))
		result.Files = append(result.Files, dir.Path(name))
	}
	if err != nil {
		return Result{}, err
	}
	return result, dir.Commit()
}

func (d *discovery) trust() config.BMCAccess {
	access := config.BMCAccess{CAFile: d.CAFile}
	if d.Insecure {
		access.DisableCertificateVerification = new(true)
	}
	if d.LegacyTLS {
		access.LegacyTLS = new(true)
	}
	return access
}

func (d *discovery) readBMCs(ctx context.Context, options workflow.Options, rows []row) error {
	var group sync.WaitGroup
	for _, r := range rows {
		h := &host{row: r}
		if d.hosts = append(d.hosts, h); r.bmc != "" {
			group.Go(func() { h.err = d.readBMC(ctx, options, h) })
		}
	}
	group.Wait()
	var errs []error
	for _, h := range d.hosts {
		switch {
		case h.err == nil:
		case len(h.macs) > 0 && !errors.Is(h.err, redfish.ErrWrongServer):
			d.ask("%s: its BMC was not read, so it has no disk hint: %v", h.hostname, h.err)
		default:
			errs = append(errs, fmt.Errorf("%s:%d: %s: %w", d.Sheet, h.line, h.hostname, h.err))
		}
	}
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

func (d *discovery) readBMC(ctx context.Context, options workflow.Options, h *host) error {
	access := d.trust()
	access.Username, access.Password = h.username, h.password
	endpoint, err := options.Endpoint(config.BMCHost{Address: h.bmc, BMCAccess: access})
	if err != nil {
		return err
	}
	err = redfish.With(ctx, endpoint, func(c *redfish.Client) (err error) {
		// A hub's Metal3 needs the system's path and the vendor's driver.
		endpoint.Address.System = strings.TrimSuffix(c.Facts().Path, "/")
		h.bmc = endpoint.Address.ForVirtualMedia(h.bmc, c.IsIDRAC())
		if len(h.macs) > 0 {
			_, err = c.Identify(ctx, h.macs)
		} else if h.ports, err = c.Ports(ctx); err == nil && len(h.ports) == 0 {
			err = errors.New("its BMC lists no MACs; put the host's in the mac column")
		}
		if err == nil {
			h.disks, err = c.Disks(ctx)
		}
		return err
	})
	if handshake, ok := errors.AsType[*redfish.LegacyTLSError](err); ok {
		return errors.New(handshake.Cause + "; if the BMC's firmware is old and cannot be updated, give --legacy-tls")
	}
	if errors.Is(err, redfish.ErrUntrusted) {
		cause, _, _ := strings.Cut(err.Error(), ";")
		return errors.New(cause + "; give --bmc-ca, or --insecure to take any certificate")
	}
	return err
}
