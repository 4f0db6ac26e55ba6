#!/bin/bash
# As on RHCOS: waits for the server to answer HEAD, and takes only this build's root file system.
set -euo pipefail

read -ra arguments </proc/cmdline
for argument in "${arguments[@]}"; do
	[[ $argument != coreos.live.rootfs_url=* ]] || url=${argument#*=}
done
until curl --head --silent --show-error --insecure --output /dev/null "${url:?the kernel argument coreos.live.rootfs_url is missing}"; do
	sleep 2
done
cd /
curl --silent --show-error --insecure --fail "$url" | cpio --extract --quiet
sha256sum --check /rootfs.sha256
