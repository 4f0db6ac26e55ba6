package provision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/bmc"
	"github.com/bareboot/bareboot/internal/build"
	"github.com/bareboot/bareboot/pkg/status"
)

// Destroy ejects and powers off the hosts, and then sets the identity aside.
func (r *Run) Destroy(ctx context.Context) (servers []status.Server, err error) {
	if r.place.IsServed() {
		r.warn("A bareboot still serves this directory; stop it before the next install")
	}
	err = r.step(status.StepPowerOff, func() error {
		hosts, err := r.choose(nil)
		if err != nil {
			return err
		}
		if r.identify(ctx, hosts); len(hosts) == 0 || slices.ContainsFunc(hosts, isSound) {
			if err := r.confirm(ctx, hosts); err != nil {
				return err
			}
		}
		each(ctx, hosts, func(h *host, c *bmc.Client) error {
			if err := c.SetPower(ctx, bmc.Off); err != nil {
				return err
			}
			err := r.eject(ctx, h, c, false)
			h.view.Result = "powered off"
			return err
		})
		servers = views(hosts)
		if err := failures(ctx, hosts); err != nil {
			return errors.Join(err, errors.New("the identity is kept, since a host may still run; mend that, and run this again"))
		}
		return nil
	})
	if err == nil {
		err = r.step(status.StepSetAside, func() error { return r.setAside(ctx) })
	}
	return servers, err
}

// setAside saves the copies before it lets go of the originals.
func (r *Run) setAside(ctx context.Context) error {
	dir, err := build.OpenDir(ctx, r.plan.Options)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer r.info("The disks are not erased: a host that is powered on starts the old cluster again")
	if dir.State.Identity != nil {
		folder := path.Join(assetdir.Folder, "destroyed", fmt.Sprintf("%s-%.8s", time.Now().UTC().Format("20060102-150405"), dir.State.Identity.InfraEnvID))
		for _, name := range []string{assetdir.StateFile, assetdir.KubeconfigFile, assetdir.PasswordFile} {
			data, err := os.ReadFile(dir.Path(name))
			if err == nil {
				err = dir.Write(path.Join(folder, path.Base(name)), data, assetdir.Secret)
			}
			if err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
		if err := dir.Commit(); err != nil {
			return err
		}
		dir.Remove(assetdir.KubeconfigFile)
		dir.Remove(assetdir.PasswordFile)
		r.info("The identity and auth/ are now in %s. Images built before belong to them", dir.Path(folder))
	}
	dir.State = assetdir.State{Format: dir.State.Format, BaseISO: dir.State.BaseISO, Generated: dir.State.Generated, Written: dir.State.Written}
	return dir.Commit()
}
