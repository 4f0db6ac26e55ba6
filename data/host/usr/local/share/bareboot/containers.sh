# shellcheck shell=bash
# Pulling and running the release's images.

# shellcheck source=api.sh
source "${BASH_SOURCE[0]%/*}/api.sh"

pull_remedy() {
  # After the mirrors' errors comes the source's, which an air-gapped site always has.
  local cause=${1%%']): '*}
  case ${cause,,} in
    *'no such host'* | *'server misbehaving'* | *'dial tcp: lookup '*)
      echo "DNS does not resolve the registry: check this host's DNS servers and their records" ;;
    *'expired or is not yet valid'*)
      echo "the registry's certificate is not valid at this host's time: check the clock and NTP" ;;
    *'x509:'*)
      echo "the registry's certificate is not trusted: put its CA in additionalTrustBundle" ;;
    *'unauthorized'* | *'authentication required'* | *'access denied'* | *'invalid username'*)
      echo "the registry refuses the pull secret: check its entry for that registry" ;;
    *'manifest unknown'* | *'name unknown'*)
      echo "the registry lacks the image: mirror the whole release" ;;
    *'no space left'*)
      echo "this host is out of memory, where the live system keeps its images" ;;
    *)
      echo "the registry cannot be reached: check that it is up, and this host's routes and proxy" ;;
  esac
}

# pull TOPIC WHAT IMAGE tries until the image is here, and says why it is not.
pull() {
  local topic=$1 what=$2 image=$3 errors remedy
  podman image exists "$image" && return
  report "$topic" "Pulling $what"
  until errors=$(podman pull --quiet --authfile /root/.docker/config.json "$image" 2>&1 >/dev/null); do
    errors=Error:${errors##*Error:}
    remedy=$(pull_remedy "$errors")
    # To podman a wrong gateway or a slow lease looks like a fault of DNS. bareboot-netcheck knows better.
    if [[ -e $run_dir/network-fault && ($remedy == DNS* || $remedy == *'cannot be reached'*) ]]; then
      report "$topic" "Waiting for the network, to pull $what"
    else
      report "$topic" "PROBLEM: cannot pull $what: $remedy. Still trying."
    fi
    echo "$errors" >&2
    sleep 10
  done
  withdraw "$topic"
  echo "Pulled $what"
}

# The unit's journal takes the output; a log driver would write it twice.
run_options=(--rm --replace --pull=never --network=host --log-driver=none)

# registry_options fills an array with what a container needs to read the
# release from its registry or mirrors.
registry_options() {
  local -n options=$1
  local bundle=/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
  local user_ca=/etc/pki/ca-trust/source/anchors/domain.crt
  local source=$bundle copy=$run_dir/$2-ca-bundle.pem
  options=()
  if grep -qF '[[registry.mirror]]' /etc/containers/registries.conf; then
    options+=(--volume /etc/containers:/etc/containers:ro)
    # With mirrors the service makes the whole file the cluster's trust bundle.
    if [[ -s $user_ca ]]; then
      source=$user_ca
    fi
  fi
  # A copy, so that :z does not relabel a file that the host uses.
  install -m 0644 "$source" "$copy"
  options+=(--volume "$copy:$bundle:z")
}

# run_client SUBCOMMAND [PODMAN OPTION...] runs agent-installer-client.
run_client() {
  local subcommand=$1
  shift
  podman run "${run_options[@]}" --name bareboot-client --env-file "$config_dir/client.env" "$@" \
    "$(setting SERVICE_IMAGE)" /usr/local/bin/agent-installer-client "$subcommand"
}
