# shellcheck shell=bash
# Chooses this host's keyfiles by MAC. The caller defines `ports`, which prints
# "MAC NAME" for each card. All is bash alone, since the initramfs runs it too.

declare -A real_names

# find_network sets folder to the one that lists a MAC of this host, or fails.
# It fills real_names, and missing_macs with the listed ones that are absent.
find_network() {
  local -A present
  local mac name list
  while read -r mac name; do
    present[$mac]=$name
  done < <(ports)
  for list in /etc/assisted/network/*/mac_interface.ini; do
    real_names=() missing_macs=()
    while IFS='=' read -r mac name; do
      if [[ -n ${present[$mac]-} ]]; then
        real_names[$name]=${present[$mac]}
      else
        missing_macs+=("$mac")
      fi
    done <"$list"
    if ((${#real_names[@]} > 0)); then
      folder=${list%/*}
      return
    fi
  done
  return 1
}

# await_network COMMAND gives late adapters time, unless COMMAND says that
# this host has no static network. It fails for such a host.
await_network() {
  for _ in {1..30}; do
    udevadm settle --timeout=10
    if find_network; then
      ((${#missing_macs[@]} == 0)) && return
    elif "$1" >/dev/null; then
      return 1
    fi
    sleep 1
  done
  find_network
}

# with_real_names changes whole values only, each once, so that eth1 leaves
# eth10 alone and two ports can swap names.
with_real_names() {
  local line
  while IFS= read -r line || [[ -n $line ]]; do
    case $line in
      interface-name=?* | parent=?* | master=?* | controller=?* | primary=?* | active_slave=?*)
        printf '%s=%s\n' "${line%%=*}" "${real_names[${line#*=}]-${line#*=}}" ;;
      *)
        printf '%s\n' "$line" ;;
    esac
  done
}

# write_keyfiles DIRECTORY copies those that find_network chose.
write_keyfiles() {
  local keyfile name names=()
  umask 077
  mkdir -p "$1"
  for keyfile in "$folder"/*.nmconnection; do
    with_real_names <"$keyfile" >"$1/${keyfile##*/}" || return
  done
  for name in "${!real_names[@]}"; do
    names+=("$name=${real_names[$name]}")
  done
  echo "Static network in place; logical=real names: ${names[*]}"
}
