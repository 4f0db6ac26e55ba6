#!/bin/bash
# As on RHCOS, these keyfiles replace the profiles made from kernel arguments.
set -euo pipefail
shopt -s nullglob

profiles=/run/NetworkManager/system-connections
keyfiles=(/etc/coreos-firstboot-network/*)
((${#keyfiles[@]} > 0)) || exit 0
mkdir -p $profiles
rm -f $profiles/*
cp "${keyfiles[@]}" $profiles
