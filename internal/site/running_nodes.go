package site

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/pkg/config"
)

// readRoleSettings finds out whether the cluster gives the hosts' role what bareboot.yaml has for it.
func (r *clusterReader) readRoleSettings(ctx context.Context) error {
	isForRole := func(entry config.NodeSettings) bool {
		return entry.AppliesTo(r.role(), "") && len(entry.KernelArguments)+len(entry.Partitions) > 0
	}
	if !slices.ContainsFunc(r.spec.Settings.Nodes, isForRole) {
		return nil
	}
	var present struct{ Spec map[string]any }
	if err := r.optional(ctx, machineConfigs, RoleSettingsName(r.role()), &present); err != nil {
		return r.warnIfForbidden(err,
			"The hosts get a "+r.role()+"'s kernel arguments and partitions only if the cluster was installed with them")
	}
	r.running.RoleSettings, r.spec.Cluster.LacksRoleSettings = present.Spec, present.Spec == nil
	return nil
}

// readTang lets the cluster say whether the hosts need their network in the initramfs. It encrypts them, whatever bareboot.yaml says.
func (r *clusterReader) readTang(ctx context.Context) error {
	wanted := r.spec.Settings.DiskEncryption
	if !wanted.Covers(r.role()) && !slices.ContainsFunc(r.spec.Hosts, func(host Host) bool { return host.NetworkConfig != nil }) {
		return nil
	}
	var tang, tpm machineConfig
	err := errors.Join(r.optional(ctx, machineConfigs, r.role()+"-tang", &tang), r.optional(ctx, machineConfigs, r.role()+"-tpm", &tpm))
	if errors.Is(err, kube.ErrForbidden) { // an older role may not read them, so bareboot.yaml stands
		return nil
	}
	found := &config.DiskEncryption{Mode: config.EncryptionTang}
	for _, device := range tang.Spec.Config.Storage.Luks {
		for _, server := range cmp.Or(device.Clevis, &types.Clevis{}).Tang {
			found.Servers = append(found.Servers, config.TangServer{URL: server.URL})
		}
	}
	switch {
	case len(found.Servers) > 0:
		r.spec.Settings.DiskEncryption = found
	case err == nil && wanted.Covers(r.role()) && len(tpm.Spec.Config.Storage.Luks) == 0:
		r.log.Warn("diskEncryption is not carried to these hosts: the cluster was installed without it for its " + r.role() + "s")
	}
	return err
}
