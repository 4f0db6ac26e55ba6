#!/bin/bash
# Makes the stand-in ISO $2, in the layout of a CoreOS live ISO, from the Debian tree $1,
# and $2.minimal, from which the caller fills its miniso.dat.
# Run it as root, in a mount namespace of its own and an empty working directory.
set -euo pipefail
umask 022

tree=$1 output=$2 recipe=$(dirname "$0")
label=rhcos-standin
kargs="coreos.liveiso=$label ignition.firstboot ignition.platform.id=metal console=ttyS0 quiet"
karg_area_size=1139

make_root() {
	cp -a --reflink=auto "$tree" root
	cp -r --no-preserve=mode "$recipe/files/." root/
	chmod +x root/usr/bin/update-ca-trust root/usr/lib/dracut/modules.d/35coreos-live/*.sh
	mount -t proc proc root/proc
	env -i PATH=/usr/sbin:/usr/bin chroot root bash -c "$(<"$recipe/shape.sh")"
	umount root/proc
}

make_boot_images() {
	mv root/vmlinuz root/initrd.img iso/images/pxeboot/
	chmod 644 iso/images/pxeboot/*
	# The kernel finds the archive that follows only on a 4-byte boundary.
	truncate --size=%4 iso/images/pxeboot/initrd.img
	truncate --size=256K iso/images/ignition.img
	mksquashfs root root.squashfs -comp zstd -Xcompression-level 3 -quiet -no-progress
	echo root.squashfs | cpio --create --format=newc --quiet >iso/images/pxeboot/rootfs.img
	sha256sum root.squashfs >rootfs.sha256
	echo rootfs.sha256 | cpio --create --format=newc --quiet >>iso/images/pxeboot/initrd.img
}

karg_area() {
	echo "$kargs"
	head -c $((karg_area_size - ${#kargs} - 1)) /dev/zero | tr '\0' '#'
	echo '# COREOS_KARG_EMBED_AREA'
}

make_bios_loader() {
	cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 iso/isolinux/
	cat >iso/isolinux/isolinux.cfg <<-END
		serial 0
		default live
		label live
		kernel /images/pxeboot/vmlinuz
		append initrd=/images/pxeboot/initrd.img,/images/ignition.img $(karg_area)
	END
}

make_uefi_loader() {
	cat >iso/EFI/redhat/grub.cfg <<-END
		linux /images/pxeboot/vmlinuz $(karg_area)
		initrd /images/pxeboot/initrd.img /images/ignition.img
		boot
	END
	printf 'search --set=root --label %s\nconfigfile /EFI/redhat/grub.cfg\n' $label >stub.cfg
	grub-mkimage --format=x86_64-efi --prefix=/EFI/redhat --config=stub.cfg --output=BOOTX64.EFI \
		iso9660 part_gpt part_msdos search configfile normal linux boot efi_gop
	mformat -C -f 2880 -i iso/images/efiboot.img ::
	mmd -i iso/images/efiboot.img ::/EFI ::/EFI/BOOT
	mcopy -i iso/images/efiboot.img BOOTX64.EFI ::/EFI/BOOT/
}

describe_areas() {
	echo '{"file": "images/ignition.img"}' >iso/coreos/igninfo.json
	echo '{"installer-config": false, "live-initrd-network": true}' >iso/coreos/features.json
	(cd iso && grep --byte-offset --only-matching --fixed-strings "$kargs" EFI/redhat/grub.cfg isolinux/isolinux.cfg) |
		jq --raw-input --null-input --arg default "$kargs" --argjson size $karg_area_size \
			'{$default, $size, files: [inputs / ":" | {path: .[0], offset: (.[1] | tonumber), "end": "\n", pad: "#"}]}' \
			>iso/coreos/kargs.json
}

master() {
	xorriso -as mkisofs -quiet -R -J -V $label -o "$1" \
		-isohybrid-mbr /usr/lib/ISOLINUX/isohdpfx.bin -c isolinux/boot.cat \
		-b isolinux/isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table \
		-eltorito-alt-boot -e images/efiboot.img -no-emul-boot -isohybrid-gpt-basdat iso
}

mkdir -p iso/{images/pxeboot,isolinux,EFI/redhat,coreos}
make_root
make_boot_images
make_bios_loader
make_uefi_loader
describe_areas
truncate --size=64K iso/coreos/miniso.dat
master "$output"
rm iso/coreos/miniso.dat iso/images/pxeboot/rootfs.img
master "$output.minimal"
