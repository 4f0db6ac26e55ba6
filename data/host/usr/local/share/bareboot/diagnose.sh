# shellcheck shell=bash
# Checks what the install needs of the network: a registry, the proxy, and the
# rendezvous host or the cluster. Each check prints its fault, or nothing.

# shellcheck source=api.sh
source "${BASH_SOURCE[0]%/*}/api.sh"
# shellcheck source=reach.sh
source "${BASH_SOURCE[0]%/*}/reach.sh"

# registries IMAGE prints those that podman would try, in its order. It reads
# podman's own files, because an appliance brings mirrors that the config lacks.
registries() {
  cat /etc/containers/registries.conf /etc/containers/registries.conf.d/*.conf 2>/dev/null | awk -v image="$1" '
    function host(name) { sub(/\/.*/, "", name); return name }
    function covers(scope) {
      if (scope ~ /^\*\./) return index(host(image) "/", substr(scope, 2) "/") > 0
      return index(image, scope) == 1 && substr(image, length(scope) + 1, 1) ~ /^[\/@:]$/
    }
    { sub(/#.*/, ""); gsub(/[ \t"\047]/, ""); value = substr($0, index($0, "=") + 1) }
    /^\[/ { table = $0; if (table == "[[registry]]") count++ }
    table == "[[registry]]" && /^location=/ { location[count] = value }
    table == "[[registry]]" && /^prefix=/ { prefix[count] = value }
    table == "[[registry]]" && /^blocked=true/ { blocked[count] = 1 }
    table == "[[registry.mirror]]" && /^location=/ { mirrors[count] = mirrors[count] host(value) "\n" }
    END {
      for (i = 1; i <= count; i++) {
        scope = prefix[i] != "" ? prefix[i] : location[i]
        if (covers(scope) && length(scope) >= longest) { longest = length(scope); best = i }
      }
      printf "%s", mirrors[best]
      if (!blocked[best]) print host(location[best] != "" ? location[best] : image)
    }' | awk '!seen[$0]++'
}

# uses_proxy HOST PORT follows podman's reading of NO_PROXY, but for its CIDRs.
uses_proxy() {
  local host=${1,,} entry entries
  [[ -n ${HTTPS_PROXY-} && $host != localhost && $host != 127.* && $host != ::1 ]] || return
  IFS=', ' read -ra entries <<<"${NO_PROXY-}"
  for entry in "${entries[@],,}"; do
    [[ $entry != '*' ]] || return
    entry=${entry%":$2"} && entry=${entry#'*'} && entry=${entry//[][]/}
    [[ -z $entry || ($host != "$entry" && $host != *".${entry#.}") ]] || return
  done
}

# check_proxy REGISTRY never prints the proxy's URL, which may hold a password.
check_proxy() {
  local endpoint=${HTTPS_PROXY#*://} default_port=80 host port answer
  endpoint=${endpoint##*@}
  [[ $HTTPS_PROXY != https://* ]] || default_port=443
  read -r host port < <(split_endpoint "${endpoint%%/*}" $default_port)
  if ! answer=$(reach "$host" "$port" "the proxy $host"); then
    echo "$answer"
    return
  elif [[ $answer == refused ]]; then
    echo "the proxy $host refuses connections on port $port: check that it is up, and its port"
    return
  fi
  answer=$(curl --silent --globoff --insecure --proxy-insecure --noproxy '' --max-time 30 \
    --output /dev/null --write-out '%{http_connect}' "https://$1/v2/")
  case $answer in
    2??) ;;
    407) echo "the proxy $host refuses the credentials in httpsProxy" ;;
    [1-9]??) echo "the proxy $host answers HTTP $answer for the registry $1: check its rules, and noProxy" ;;
    *) echo "the proxy $host makes no connection to the registry $1: check its rules, and noProxy" ;;
  esac
}

# A registry that refuses the connection has been reached. The pull reports it.
check_registry() {
  local host port answer
  read -r host port < <(split_endpoint "$1" 443)
  if ! uses_proxy "$host" "$port"; then
    answer=$(reach "$host" "$port" "the registry $1") || echo "$answer"
  # A CIDR in NO_PROXY may cover an address, so either way to it will do.
  elif ! is_address "$host" || [[ ${NO_PROXY-} != */* || $(dial "$host" "$port") == silent ]]; then
    check_proxy "$1"
  fi
}

# check_any_registry REGISTRY... is content with one. The first is the one that
# was meant: an air-gapped site never reaches the source behind its mirrors.
check_any_registry() {
  local registry fault first=
  for registry; do
    fault=$(check_registry "$registry")
    [[ -n $fault ]] || return 0
    first=${first:-$fault}
  done
  echo "$first"
}

check_registries() {
  local for_agent for_release fault
  mapfile -t for_agent < <(registries "$(setting AGENT_IMAGE)")
  mapfile -t for_release < <(registries "$(setting RELEASE_IMAGE)")
  fault=$(check_any_registry "${for_agent[@]}")
  if [[ -z $fault && ${for_agent[*]} != "${for_release[*]}" ]]; then
    fault=$(check_any_registry "${for_release[@]}")
  fi
  echo "$fault"
}

# From here, a rendezvous host that is still booting looks like one behind a
# wrong VLAN. So silence alone gets a note.
check_rendezvous() {
  local address
  address=$(setting RENDEZVOUS_IP)
  if [[ -n $(ip -oneline address show to "$address") || $(dial "$address" 8090) != silent ]]; then
    return
  fi
  path_fault "$address" "the rendezvous host $address" ||
    echo "Note: the rendezvous host $address does not answer, as is normal until it has booted." \
      "If it has, check both hosts' addresses and VLANs, and port 8090."
}

# The service checks the cluster's names and ports itself, but cannot say that the gateway is why.
check_cluster() {
  local name address
  name=api.$(setting CLUSTER)
  uses_proxy "$name" 6443 && return
  read -r address < <(resolve "$name")
  if [[ -n $address && $(dial "$address" 6443) == silent ]]; then
    path_fault "$address" "$name"
  fi
}

# diagnose prints the first fault, a line that starts with "Note:", or nothing.
diagnose() {
  local fault
  fault=$(check_registries)
  if [[ -n $fault ]]; then
    echo "$fault"
  elif is_adding_nodes; then
    check_cluster
  else
    check_rendezvous
  fi
}
