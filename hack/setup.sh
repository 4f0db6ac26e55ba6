#!/bin/bash
# Installs what is missing: `setup.sh lab` for the lab, `setup.sh validators DIR` for the
# external programs that tests and lint use. Those that Debian lacks go in DIR.
set -euo pipefail

lab_packages=(
	qemu-system-x86 qemu-block-extra ovmf ipxe-qemu seabios dnsmasq-base iproute2 util-linux
	mmdebstrap debian-archive-keyring squashfs-tools cpio zstd xz-utils xorriso isolinux syslinux-common grub-efi-amd64-bin grub-common mtools jq
)
validator_packages=(
	shellcheck systemd network-manager gdisk time curl strace python3-sushy bind9-utils bind9-dnsutils haproxy ansible-core
	chrony docker-registry gnupg xfsprogs groff-base tmux
)
conda_packages=(openshift-cli kubernetes-server etcd golangci-lint skopeo actionlint)

install_debian() {
	local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
	for package; do
		[[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	((EUID == 0)) || as_root=(sudo "${as_root[@]}")
	echo "Installing ${missing[*]}"
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
}

install_conda() {
	if command -v oc kube-apiserver etcd golangci-lint skopeo actionlint | wc -l | grep -qx 6; then
		return
	fi
	if ! command -v micromamba >/dev/null; then
		echo "The tests need oc, kube-apiserver, etcd, golangci-lint, skopeo and actionlint. Put them on PATH, or install" >&2
		echo "micromamba (https://mamba.readthedocs.io), with which this script gets them from conda-forge." >&2
		exit 1
	fi
	echo "Installing ${conda_packages[*]} in $1"
	micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${conda_packages[@]}"
}

case ${1-} in
lab) install_debian "${lab_packages[@]}" ;;
validators)
	install_debian "${validator_packages[@]}"
	install_conda "$2"
	;;
*)
	echo "usage: $0 lab | validators DIR" >&2
	exit 2
	;;
esac
