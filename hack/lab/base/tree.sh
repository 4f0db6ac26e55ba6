#!/bin/bash
# Installs the Debian packages of the stand-in OS into the directory $1. This is the slow step, so it is cached apart.
set -euo pipefail

packages=(
	linux-image-amd64 dracut dracut-network zstd cpio kmod ignition
	systemd systemd-sysv udev dbus network-manager iproute2 iputils-ping
	podman crun catatonit netavark aardvark-dns iptables
	jq curl ca-certificates openssl openssh-server chrony sudo procps gawk xz-utils hostname
	gdisk xfsprogs lvm2 mdadm cryptsetup-bin
)

# The hooks keep the kernel's package from making an initramfs that image.sh would replace.
# shellcheck disable=SC2016 # mmdebstrap's shell expands $1
mmdebstrap --mode=root --variant=minbase --include="${packages[*]}" \
	--dpkgopt=force-unsafe-io \
	--dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/man/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*' \
	--dpkgopt='path-exclude=/lib/modules/*/kernel/sound/*' \
	--dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/gpu/*' \
	--dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/media/*' \
	--dpkgopt='path-exclude=/lib/modules/*/kernel/drivers/net/wireless/*' \
	--essential-hook='chroot "$1" dpkg-divert --local --no-rename --divert /etc/kernel/dracut.off /etc/kernel/postinst.d/dracut' \
	--essential-hook='install -D "$1/bin/true" "$1/etc/kernel/postinst.d/dracut"' \
	bookworm "$1"
