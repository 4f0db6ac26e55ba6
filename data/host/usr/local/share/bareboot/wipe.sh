# shellcheck shell=bash
# Makes the listed disks of this host ready for reuse. wipe.jq decides which may be touched.

# shellcheck source=common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

wipe_list=$config_dir/wipe.json
wipe_rules=${BASH_SOURCE[0]%/*}/wipe.jq

# own_entry prints this host's part of the list, or nothing.
own_entry() {
  jq -c --arg macs "$(macs)" 'first(.hosts[] | select(any(.macs[]; IN($macs | split("\n")[]))))' "$wipe_list"
}

# Topics have the host's first MAC, since DHCP may give it another host's address.
topic_of() {
  jq -r '"70-wipe-" + (.macs[0] | gsub(":"; ""))' <<<"$1"
}

# Newer releases hide every device from LVM that its devices file does not list.
run_lvm() {
  LVM_SUPPRESS_FD_WARNINGS=1 lvm "$1" --devicesfile '' "${@:2}"
}

volume_groups() {
  local device group
  run_lvm pvs --noheadings --options pv_name,vg_uuid | while read -r device group; do
    device=$(readlink -f "$device")
    jq -n --arg name "${device##*/}" --arg group "$group" '{($name): $group}'
  done | jq -s 'add // {}'
}

# A SAS drive's serial number is only in its page 80h: udev reports its WWN as one.
disk_facts() {
  local name
  for name in $(lsblk --nodeps --noheadings --output KNAME); do
    jq -n --arg name "$name" \
      --arg paths "$(udevadm info --query=symlink "/dev/$name" | tr ' ' '\n' | grep by-path/)" \
      --arg fabrics "$(grep -hsvx pcie "/sys/block/$name/device/"{,nvme*/}transport)" \
      --arg unitSerial "$(tail -c +5 "/sys/block/$name/device/vpd_pg80" 2>/dev/null | tr -cd '[:print:]')" \
      '{($name): {paths: $paths, fabrics: $fabrics, unitSerial: $unitSerial}}'
  done | jq -s 'add // {}'
}

# decide ENTRY SPARED prints the lines of wipe.jq.
decide() {
  udevadm settle --timeout=60
  lsblk --json --bytes --output NAME,KNAME,TYPE,SIZE,SERIAL,WWN,TRAN,RM,RO,FSTYPE,LABEL,UUID,MOUNTPOINT |
    jq -r --argjson listed "$(jq .disks <<<"$1")" --argjson facts "$(disk_facts)" --argjson groups "$(volume_groups)" \
      --arg spared "$2" --from-file "$wipe_rules"
}

# ranges SIZE prints "OFFSET LENGTH" for both ends of a device, which hold LUKS's keys too, and for the
# copies that BlueStore keeps of its label.
ranges() {
  local end=$(($1 < 16 << 20 ? $1 : 16 << 20)) gibibytes
  echo "0 $end"
  echo "$(($1 - end)) $end"
  for gibibytes in 1 10 100 1000; do
    if (((gibibytes << 30) + 4096 <= $1)); then
      echo "$((gibibytes << 30)) 4096"
    fi
  done
}

# clear_device DEVICE [OPTION] erases what tells of earlier use, and reads it back from the device.
clear_device() {
  local size offset length left
  size=$(blockdev --getsize64 "$1") && wipefs --quiet --all "${@:2}" "$1" || return
  while read -r offset length; do
    dd status=none bs=1M if=/dev/zero iflag=count_bytes count="$length" \
      of="$1" oflag=seek_bytes seek="$offset" conv=nocreat,notrunc,fsync || return
    dd status=none if="$1" iflag=nocache count=0
    left=$(dd status=none bs=1M if="$1" iflag=skip_bytes,count_bytes skip="$offset" count="$length" | sha256sum) || return
    if [[ $left != "$(head -c "$length" /dev/zero | sha256sum)" ]]; then
      echo "$1 still has data at byte $offset" >&2
      return 1
    fi
  done < <(ranges "$size")
  left=$(wipefs --noheadings "$1") && [[ -z $left ]]
}

# stack DISK prints "TYPE DEVICE" for all that lies on a disk, each before what it lies on.
stack() {
  lsblk --json --output NAME,KNAME,TYPE "/dev/$1" | jq -r 'def up: .children[]? | (up, "\(.type) \(.kname)"); .blockdevices[0] | up'
}

# A logical volume's labels can be found only while it is active.
activate_groups() {
  local group
  for group in $(volume_groups | jq -r --arg on "$1 $(stack "$1")" '.[$on | splits("\\s+")] // empty'); do
    run_lvm vgchange --activate y --partial --ignoreactivationskip --select "vg_uuid=$group"
  done
  udevadm settle --timeout=60
}

# A volume that is damaged or read-only must not save the disk below it.
release_holders() {
  local type name
  while read -r type name; do
    [[ -b /dev/$name && -e /sys/class/block/$name ]] || continue
    umount --quiet --all-targets "/dev/$name" 2>/dev/null
    swapoff "/dev/$name" 2>/dev/null
    [[ $type != part ]] || [[ $name == dm-* || $name == md* ]] || continue
    clear_device "/dev/$name" --force || echo "Cannot clear the volume $name; going on with what is below it"
    case $name in
      dm-*) dmsetup remove --retry --noudevsync "$(<"/sys/class/block/$name/dm/name")" ;;
      md*p*) ;;
      md*) mdadm --stop "/dev/$name" ;;
    esac
  done < <(stack "$1")
  umount --quiet --all-targets "/dev/$1" 2>/dev/null
  swapoff "/dev/$1" 2>/dev/null
  name=$(stack "$1" | grep -v '^part ' | tail -n 1)
  if [[ -n $name ]]; then
    echo "it is still held by the $name" >&2
    return 1
  fi
}

wipe_disk() {
  local name
  release_holders "$1" || return
  for name in $(stack "$1" | cut -d' ' -f2); do
    clear_device "/dev/$name" --force || return
  done
  # Without --force, wipefs refuses a disk that anything still uses.
  clear_device "/dev/$1" || return
  [[ -z $(stack "$1") ]] || blockdev --rereadpt "/dev/$1"
}

# The lock keeps udev from reading the partition table again, as it does after a mere swapoff. That would drop restored partitions.
wipe_under_lock() {
  # shellcheck disable=SC2016
  flock --timeout 60 "/dev/$1" bash -c 'source "$0" && wipe_disk "$1"' "${BASH_SOURCE[0]}" "$1"
}

# A device can be busy for a moment after it is written.
wipe_and_report() {
  local topic=$1 disk=$2 description=$3 output
  report "$topic" "wiping: $description"
  for _ in 1 2 3; do
    if output=$(wipe_under_lock "$disk" 2>&1); then
      [[ -z $output ]] || echo "$output"
      report "$topic" "wiped: $description"
      return
    fi
    echo "$output"
    sleep 2
  done
  report "$topic" "PROBLEM: not wiped: $description: $(tail -n 1 <<<"$output")"
  return 1
}

# wipe_listed ENTRY [SPARED] reports each disk, and then the host. It fails unless all listed disks are done.
wipe_listed() {
  local topic lines action key disk text failures=0
  topic=$(topic_of "$1")
  # A controller may show its disks late.
  for _ in {1..6}; do
    lines=$(decide "$1" "${2-}") || lines=$'refuse\tall\t-\tthe disks cannot be listed'
    grep -q ^missing <<<"$lines" || break
    sleep 5
  done
  while IFS=$'\t' read -r -u 3 action key disk text; do
    [[ $action != wipe ]] || activate_groups "$disk"
  done 3<<<"$lines"
  # udev would put an array together again as soon as it is stopped.
  udevadm control --stop-exec-queue
  while IFS=$'\t' read -r -u 3 action key disk text; do
    case $action in
      wipe) wipe_and_report "$topic-$key" "$disk" "$text" ;;
      note) report "$topic-$key" "$text" ;;
      *) report "$topic-$key" "PROBLEM: not wiped: $text" && false ;;
    esac || ((++failures))
  done 3<<<"$lines"
  udevadm control --start-exec-queue
  udevadm settle --timeout=60
  if ((failures > 0)); then
    report "$topic-outcome" "PROBLEM: $failures of the listed disks are not wiped"
  elif [[ -z ${2-} ]] && ! grep -q ^wipe <<<"$lines"; then
    report "$topic-outcome" "PROBLEM: it has none of the listed disks, so nothing is wiped"
  else
    report "$topic-outcome" "The listed disks are ready for reuse"
    return 0
  fi
  return 1
}

# Before it calls coreos-installer, the installer zeroes the first sector of every disk that has partitions. Linux then
# forgets them, and so what they hold and what they are tied to.
note_partitions() {
  local path
  for path in /sys/block/*/*/partition; do
    path=${path%/*}
    [[ -e $path/start ]] || continue
    echo "$(basename "${path%/*}") $(<"$path/partition") $(<"$path/start") $(<"$path/size")"
  done >>"$run_dir/partitions"
}

# restore_partitions SPARED tells only the kernel, and writes to no disk. It fails harmlessly for one that is still known.
restore_partitions() {
  local disk number start size
  udevadm settle --timeout=60
  while read -r disk number start size; do
    [[ $disk == "$1" ]] || addpart "/dev/$disk" "$number" "$start" "$size" 2>/dev/null
  done <"$run_dir/partitions"
}
