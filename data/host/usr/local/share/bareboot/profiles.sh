# shellcheck shell=bash
# Follows the NetworkManager profiles that someone changes on this host.

# shellcheck source=common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

# nmtui saves here, even a profile that came from /run. --copy-network copies it.
profiles=/etc/NetworkManager/system-connections

checksums() {
  find "$profiles" -maxdepth 1 -type f -exec sha256sum --zero {} + 2>/dev/null | tr '\0' '\n' | LC_ALL=C sort
}

# record_profiles takes the present profiles as those that the host booted with.
record_profiles() {
  checksums | tee "$run_dir/profiles-activated" >"$run_dir/profiles-at-boot"
}

is_repaired() {
  [[ -e $run_dir/profiles-at-boot && $(checksums) != "$(<"$run_dir/profiles-at-boot")" ]]
}

# assisted-installer finds coreos-installer on the host by the standard PATH,
# which starts here. Only a host that is repaired, or has disks to wipe, gets the link.
intercept_installer() {
  if [[ ! -e /usr/local/sbin/coreos-installer ]]; then
    mkdir -p /usr/local/sbin
    ln -s ../bin/bareboot-coreos-installer /usr/local/sbin/coreos-installer
  fi
}

# changed_since RECORD reads checksums, and prints the files that are new or different.
changed_since() {
  grep -vxFf "$run_dir/$1" | cut -d' ' -f3- | grep .
}

# NMState writes a gateway as a route, so nmtui shows an empty Gateway. Whoever
# fills that in means it to replace the route, which would otherwise win.
drop_replaced_routes() {
  local family route
  for family in ipv4 ipv6; do
    [[ -n $(nmcli --get-values $family.gateway connection show uuid "$1" 2>/dev/null) ]] || continue
    while read -r route; do
      if [[ $route == *'/0 '* && ($route != *table=* || $route =~ table=254( |$)) ]]; then
        echo "The gateway replaces the route $route"
        nmcli connection modify uuid "$1" -$family.routes "$route"
      fi
    done < <(nmcli --escape no --get-values $family.routes connection show uuid "$1" | tr , '\n')
  done
}

# describe FILE prints "UUID AUTOCONNECT [DEVICE]" for the profile in a file.
describe() {
  local uuid autoconnect device file
  while IFS=: read -r uuid autoconnect device file; do
    [[ $file != "$1" ]] || echo "$uuid $autoconnect $device"
  done < <(nmcli --escape no --get-values UUID,AUTOCONNECT,DEVICE,FILENAME connection show)
}

activate() {
  local uuid autoconnect device
  read -r uuid autoconnect device < <(describe "$1") || return
  [[ -n $device || $autoconnect == yes ]] || return
  echo "Activating ${1##*/}"
  # Reapplying keeps the link up, and a bond's ports in it. Not every change allows it.
  if [[ -z $device ]] || ! nmcli device reapply "$device" &>/dev/null; then
    nmcli --wait 0 connection up uuid "$uuid" >/dev/null
  fi
}

# activate_changes brings into effect what was saved since the last time, which
# nmtui does not. Of two profiles for one port, the last saved wins.
activate_changes() (
  flock 9
  mapfile -t files < <(checksums | changed_since profiles-activated | xargs -r -d '\n' ls -tr)
  for file in "${files[@]}"; do
    nmcli connection load "$file"
    read -r uuid _ < <(describe "$file") && drop_replaced_routes "$uuid"
  done
  ((${#files[@]} == 0)) || checksums >"$run_dir/profiles-activated"
  for file in "${files[@]}"; do
    activate "$file"
  done
) 9>"$run_dir/profiles-lock"
