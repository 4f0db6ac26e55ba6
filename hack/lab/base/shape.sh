#!/bin/bash
# Runs inside the Debian tree: gives it RHCOS's names and paths, and writes /initrd.img and /vmlinuz.
set -euo pipefail

kernel=$(basename /usr/lib/modules/*)

drop_unused_drivers() {
	(
		cd "/usr/lib/modules/$kernel/kernel"
		rm -rf drivers/{net/{ethernet,usb,can,wan,phy},infiniband,staging,iio,comedi,hwmon,isdn,usb/{serial,gadget}} \
			drivers/scsi/*/ fs/{btrfs,ocfs2,smb,nfs,nfsd,ceph,f2fs,gfs2} net/{wireless,mac80211,bluetooth} arch/x86/kvm
	)
	depmod "$kernel"
}

make_initramfs() {
	dracut --quiet --no-hostonly --no-early-microcode --nostrip --compress 'zstd -3 -T0' \
		--modules 'bash base systemd systemd-initrd dracut-systemd udev-rules coreos-live' /initramfs "$kernel"
	rm -f /vmlinuz* /initrd.img*
	mv /initramfs /initrd.img
	mv "/boot/vmlinuz-$kernel" /vmlinuz
}

use_rhcos_units() {
	rm -rf /etc/systemd/system/* /etc/init.d /etc/rc?.d /usr/lib/systemd/system-preset/90-systemd.preset \
		/usr/lib/systemd/system/{ssh.service,ssh.socket,chrony.service} /etc/chrony /etc/ssh/ssh_host_* \
		/etc/NetworkManager/dispatcher.d/* /usr/lib/NetworkManager/dispatcher.d/* /etc/cni/net.d/* /etc/update-motd.d
	# The last three only cost time under emulation.
	systemctl --quiet mask systemd-firstboot.service getty-static.service ldconfig.service systemd-hwdb-update.service
	# Units that Ignition enables are linked on a first boot only.
	echo uninitialized >/etc/machine-id
}

use_rhcos_trust_store() {
	local bundle=/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
	mkdir -p /etc/pki/{ca-trust/{source/anchors,extracted/pem},tls/certs} /usr/share/pki
	mv /etc/ssl/certs/ca-certificates.crt /usr/share/pki/public-roots.pem
	rm /etc/ssl/certs/*
	ln -s $bundle /etc/ssl/certs/ca-certificates.crt
	ln -s $bundle /etc/pki/tls/certs/ca-bundle.crt
	update-ca-trust
}

move_to_var() {
	mv "$1" "/var/$2"
	ln -sr "/var/$2" "$1"
}

use_rhcos_paths() {
	move_to_var /usr/local usrlocal
	move_to_var /root roothome
	local directory
	for directory in home opt srv mnt; do
		rm -rf "/var/${directory:?}"
		move_to_var "/$directory" "$directory"
	done
	echo 'tmpfs /tmp tmpfs mode=1777 0 0' >/etc/fstab
	mkdir -p /etc/issue.d
	ln -sf bash /usr/bin/sh
	groupadd --system wheel
	useradd --create-home --home-dir /var/home/core --shell /bin/bash --groups wheel,sudo,systemd-journal core
}

drop_unused_drivers
make_initramfs
use_rhcos_units
use_rhcos_trust_store
use_rhcos_paths
find /boot -mindepth 1 -delete
# A scenario runs its stage for disks, which a live system has no use for.
mv /usr/lib/dracut/modules.d/30ignition/ignition /usr/libexec/
rm -rf /etc/{apt,hostname,resolv.conf} /var/{cache,log}/* /var/lib/{apt,dpkg,ucf,dbus/machine-id} /usr/lib/dracut
