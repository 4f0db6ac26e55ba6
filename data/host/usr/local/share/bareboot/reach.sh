# shellcheck shell=bash
# Whether this host reaches an address, and if not, why. Nothing is pinged: a
# connection is tried, and only its failure is explained. So a gateway that
# drops ping, or that nothing goes through, is never blamed.

# shellcheck source=common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

is_address() {
  [[ $1 == *:* || $1 =~ ^[0-9.]+$ ]]
}

# split_endpoint HOST[:PORT] DEFAULT_PORT prints "HOST PORT".
split_endpoint() {
  local host=$1 port=$2
  if [[ $1 =~ ^(.*):([0-9]+)$ ]]; then
    host=${BASH_REMATCH[1]} port=${BASH_REMATCH[2]}
  fi
  echo "${host//[][]/} $port"
}

# dial ADDRESS PORT prints open, refused or silent.
dial() {
  local errors
  # shellcheck disable=SC2016 # the inner shell expands them
  if errors=$(LC_ALL=C timeout 8 bash -c ': <>"/dev/tcp/$1/$2"' - "$1" "$2" 2>&1); then
    echo open
  elif [[ $errors == *refused* ]]; then
    echo refused
  else
    echo silent
  fi
}

resolve() {
  if is_address "$1"; then
    echo "$1"
  else
    # Long enough for the resolver to get past two dead servers.
    timeout 40 getent ahosts -- "$1" | awk '$2 == "STREAM" && ++count <= 3 { print $1 }'
  fi
}

linked_interfaces() {
  ip -oneline link show | awk '$3 ~ /LOWER_UP/ { sub(/[@:].*/, "", $2); print $2 }'
}

# host_fault prints why this host can reach nothing at all, or fails.
host_fault() {
  local linked
  linked=$(ports | cut -d' ' -f2 | sort -u | grep -xFf <(linked_interfaces) | paste -sd' ')
  if [[ -z $linked ]]; then
    echo "no network port has a link: check the cables and the switch"
  # A BMC's USB port gives itself a link-local address.
  elif ! ip -oneline address show scope global | grep -v ' inet 169\.254\.' >/dev/null; then
    echo "this host has no address: check DHCP or the static network, and the VLAN. Ports with a link: $linked"
  else
    return 1
  fi
}

# Whatever its firewall drops, a neighbour that exists answers ARP or NDP.
is_absent() {
  [[ $(ip neighbour show to "$1" dev "$2") =~ FAILED|INCOMPLETE ]]
}

# route_to ADDRESS prints "DEVICE [GATEWAY]", or nothing.
route_to() {
  ip -oneline route get "$1" 2>/dev/null | awk '{ for (i = 1; i < NF; i++) after[$i] = $(i + 1); print after["dev"], after["via"] }'
}

# path_fault ADDRESS WHAT prints what is wrong at this host's end of the way to
# an address that was just tried, or fails.
path_fault() {
  local device gateway
  read -r device gateway < <(route_to "$1")
  if [[ -z $device ]]; then
    host_fault || echo "this host has no route to $2: check its address, prefix length and gateway"
  elif ! linked_interfaces | grep -xF -- "$device" >/dev/null; then
    echo "$device has no link, so $2 is out of reach: check its cable and the switch"
  elif [[ -n $gateway ]] && is_absent "$gateway" "$device"; then
    echo "the gateway $gateway does not answer on $device, so $2 is out of reach: check the gateway's address, and the VLAN"
  else
    return 1
  fi
}

# dns_fault WHAT prints why a name was not resolved.
dns_fault() {
  local servers server device gateway fault first=
  mapfile -t servers < <(awk '$1 == "nameserver" { sub(/%.*/, "", $2); print $2 }' /etc/resolv.conf 2>/dev/null)
  if ((${#servers[@]} == 0)); then
    host_fault || echo "this host has no DNS server to resolve $1"
    return
  fi
  for server in "${servers[@]}"; do
    read -r device gateway < <(route_to "$server")
    if fault=$(path_fault "$server" "the DNS server $server"); then
      first=${first:-$fault}
    elif [[ -z $gateway ]] && is_absent "$server" "$device"; then
      first=${first:-"the DNS server $server does not answer on $device: check its address, and the VLAN"}
    else
      echo "DNS does not resolve $1: check the servers (${servers[*]}) and their records"
      return
    fi
  done
  echo "$first"
}

# reach HOST PORT WHAT prints open or refused, or else fails and prints why.
reach() {
  local addresses address answer
  mapfile -t addresses < <(resolve "$1")
  if ((${#addresses[@]} == 0)); then
    dns_fault "$3"
    return 1
  fi
  for address in "${addresses[@]}"; do
    answer=$(dial "$address" "$2")
    if [[ $answer != silent ]]; then
      echo "$answer"
      return
    fi
  done
  path_fault "${addresses[0]}" "$3" ||
    echo "$3 does not answer at ${addresses[0]}, port $2: check that it is up, and the VLAN, routes and firewalls"
  return 1
}
