#!/bin/bash
# The dracut module that makes the stand-in a live OS. Ignition's units are Ignition's own.
# shellcheck disable=SC2154 # dracut sets moddir, initdir and systemdsystemunitdir

depends() {
	echo systemd network-manager ignition
}

installkernel() {
	instmods virtio_pci virtio_blk virtio_scsi virtio_net ahci ata_piix sr_mod sd_mod xhci_pci usb_storage \
		isofs squashfs loop bonding 8021q
}

install() {
	inst_multiple cp mount mkdir curl cpio sleep sha256sum /etc/systemd/journald.conf.d/lab.conf
	inst_hook cmdline 90 "$moddir/claim-root.sh"
	inst_script "$moddir/mount-live-root.sh" /usr/sbin/mount-live-root
	inst_script "$moddir/fetch-rootfs.sh" /usr/sbin/fetch-rootfs
	inst_script "$moddir/copy-firstboot-network.sh" /usr/sbin/copy-firstboot-network

	# Ignition's generator asks is-live-image whether to wait for a boot disk. Debian's Ignition always calls
	# setfiles, and there is no SELinux here to label for.
	inst_script "$moddir/succeed.sh" /usr/bin/is-live-image
	inst_script "$moddir/succeed.sh" /usr/sbin/setfiles

	local unit
	for unit in coreos-{live-root,ignition-setup-user,enable-network,copy-firstboot-network,livepxe-rootfs}.service; do
		inst_simple "$moddir/$unit" "$systemdsystemunitdir/$unit"
		$SYSTEMCTL -q --root "$initdir" add-requires initrd.target "$unit"
	done
}
