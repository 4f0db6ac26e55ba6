#!/bin/bash
# Mounts the root as RHCOS has it: read-only from the ISO, with /etc and /var in RAM.
set -euo pipefail

read -ra arguments </proc/cmdline
for argument in "${arguments[@]}"; do
	[[ $argument != coreos.liveiso=* ]] || label=${argument#*=}
done
mkdir -p /run/media/iso /run/ephemeral
if [[ -z ${label-} ]]; then
	mount -t squashfs -o ro,loop /root.squashfs /sysroot
else
	udevadm wait "/dev/disk/by-label/$label"
	mount -t iso9660 -o ro "/dev/disk/by-label/$label" /run/media/iso
	# rootfs.img is a plain cpio whose first member starts at byte 124.
	mount -t squashfs -o ro,loop,offset=124 /run/media/iso/images/pxeboot/rootfs.img /sysroot
fi

mount -t tmpfs -o size=50%,mode=0755 ephemeral /run/ephemeral
for directory in etc var; do
	cp -a "/sysroot/$directory" /run/ephemeral/
	mount --bind "/run/ephemeral/$directory" "/sysroot/$directory"
done
