# shellcheck shell=bash
# Calls to assisted-service, and what this host knows of the install's start.

# shellcheck source=common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

service_url=$(setting SERVICE_URL)
infra_env_id=$(setting INFRA_ENV_ID)

# RHEL 9's curl ignores CIDRs in NO_PROXY, so the proxy is switched off.
call() {
  curl --silent --globoff --noproxy '*' --connect-timeout 5 --max-time 60 "$@"
}

# get PERSONA PATH prints the reply, or fails. The token stays in its file and
# off the command line.
get() {
  call --fail --header "@$config_dir/$1.header" "${service_url}api/assisted-install/v2/$2"
}

service_is_up() {
  call --fail --output /dev/null "${service_url}ready"
}

# registered_cluster prints the id of the cluster that the infra-env belongs to.
# Each registration makes a new id.
registered_cluster() {
  get agent "infra-envs/$infra_env_id" | jq -er '.cluster_id // empty'
}

is_adding_nodes() {
  [[ $(setting WORKFLOW) == addnodes ]]
}

# note_progress reads a cluster, and remembers for this boot that the install
# began. A cluster that only adds a node keeps its status, so there the host's counts.
note_progress() {
  # jq 1.6 would take an empty input for success, so its output decides.
  if [[ $(jq '(if .status == "adding-hosts" then .hosts[]? else . end).status
    | test("^(install|finalizing|added|error|cancelled)")') == *true* ]]; then
    touch "$run_dir/install-started"
  fi
}

# The orchestrator's container is proof too, where the service went away
# between two polls.
install_has_started() {
  [[ -e $run_dir/install-started ]] || podman container exists assisted-installer
}
