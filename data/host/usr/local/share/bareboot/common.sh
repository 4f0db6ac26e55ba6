# shellcheck shell=bash
# Settings, progress reports and this host's ports, for every bareboot script.

set -uo pipefail

config_dir=/etc/bareboot
run_dir=/run/bareboot
mkdir -p "$run_dir/status"

# setting NAME prints a value. The file is read as text, never sourced.
setting() {
  local line
  while IFS= read -r line; do
    if [[ $line == "$1="* ]]; then
      printf '%s\n' "${line#*=}"
    fi
  done <"$config_dir/settings"
}

# report TOPIC TEXT shows TEXT on the console until the topic changes or is
# withdrawn. The journal gets each change once.
report() {
  local file=$run_dir/status/$1
  if [[ -e $file && $(<"$file") == "$2" ]]; then
    return
  fi
  printf '%s\n' "$2" >"$file"
  printf '%s\n' "$2"
}

withdraw() {
  rm -f "$run_dir/status/$1"
}

# ports prints "MAC NAME" for each physical interface. A bond overwrites the
# addresses of its ports, so a bonded port counts by its permanent one alone.
ports() {
  ip -details -json link show | jq -r '
    .[] | select(.link_type == "ether" or .link_type == "infiniband")
    | select(.linkinfo.info_kind == null)
    | .ifname as $name
    | if .linkinfo.info_slave_data.perm_hwaddr
      then .linkinfo.info_slave_data.perm_hwaddr
      else (.address, .permaddr // empty) end
    | "\(ascii_downcase) \($name)"'
}

macs() {
  ports | cut -d' ' -f1
}

# own_hostconfig prints the folder that describes this host, or fails.
own_hostconfig() {
  local match
  match=$(grep -lsxFf <(macs) /etc/assisted/hostconfig/*/mac_addresses | head -n 1)
  [[ -n $match ]] && dirname "$match"
}

# mac_holding ADDRESS prints the MAC of the interface with that address, or fails.
mac_holding() {
  ip -json address show | jq -er --arg ip "$1" '
    first(.[] | select(any(.addr_info[]?; .local == $ip)) | .address // empty) | ascii_downcase'
}

# mask copies its input without secrets: those of this cluster by their text,
# and any others by their look.
mask() {
  LC_ALL=C awk '
    FILENAME == ARGV[1] { if ($0 != "") secrets[++count] = $0; next }
    /-----BEGIN [A-Z ]*PRIVATE KEY-----/ { key_lines = 60; print "<masked private key>" }
    key_lines { key_lines = /-----END [A-Z ]*PRIVATE KEY-----/ ? 0 : key_lines - 1; next }
    {
      for (i = 1; i <= count; i++) {
        done = ""
        while ((at = index($0, secrets[i])) > 0) {
          done = done substr($0, 1, at - 1) "<masked>"
          $0 = substr($0, at + length(secrets[i]))
        }
        $0 = done $0
      }
      print
    }' "$config_dir/secrets" - | LC_ALL=C sed -E \
    -e 's/eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+/<masked>/g' \
    -e 's#(://[^/:@ ]+:)[^/ ]+@#\1<masked>@#g' \
    -e 's/((auth|password|token)\\*": ?\\*")[^"\\]+/\1<masked>/gI' \
    -e 's/^([ -]*[a-z_-]*(password|psk|token) ?[=:] ?).+/\1<masked>/I'
}
