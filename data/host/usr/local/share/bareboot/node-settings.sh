# shellcheck shell=bash
# Gives single hosts their kernel arguments and partitions, for which the release's client has no file.

# shellcheck source=revision.sh
source "${BASH_SOURCE[0]%/*}/revision.sh"

node_settings=/etc/assisted/hostconfig/node-settings.json

# missing_node_settings reads the hosts, and prints "HOST_ID ROUTE BODY" for each call that is due.
# It keeps the installer's other arguments, which an appliance sets. {MAC} stands for that NIC's name.
missing_node_settings() {
  jq -r --slurpfile settings $node_settings '
    def without_kargs: . as $all | [keys[] | select($all[.] != "--append-karg" and (. == 0 or $all[. - 1] != "--append-karg")) | $all[.]];
    def boots_from_iscsi: .installation_disk_id as $id | (.inventory | fromjson).disks // [] | map(select(.id == $id).name) as $root
      | any(.drive_type == "iSCSI" and IN(.name, (.holders // "" | split(",")[]); $root[]));
    ([$settings[0].hosts[] | {key: .macs[], value: .}] | from_entries) as $by_mac
    | .[] | [(.inventory // "" | fromjson? // {}).interfaces[]? | select(.mac_address)] as $nics
    | first($by_mac[$nics[].mac_address | ascii_downcase] // empty) as $wanted
    | ([$nics[] | select((.type // "physical") == "physical") | {key: (.mac_address | ascii_downcase), value: .name}] | from_entries) as $names
    | if $wanted.needsLocalDisk and boots_from_iscsi then error("those for Tang would cut \($wanted.name) off from its iSCSI disk") else . end
    | (.installer_args // "" | fromjson? // []) as $present
    | ($wanted.installerArgs // [] | map(gsub("[{](?<mac>[0-9a-f:]{17})[}]"; $names[.mac] // error("\($wanted.name) has no NIC with \(.mac)")))) as $kargs
    | (($present | without_kargs) + $kargs) as $args
    | (select($kargs != [] and $args != $present) | "\(.id) installer-args \({args: $args} | tojson)"),
      (select($wanted.ignition and $wanted.ignition != (.ignition_config_overrides // "" | fromjson? // null))
        | "\(.id) ignition \({config: ($wanted.ignition | tojson)} | tojson)")'
}

# has_node_settings reads the hosts, and makes the calls that are due. It fails if there was one, so that all is read back.
has_node_settings() {
  local topic=43-node-settings calls id route body
  [[ -e $node_settings ]] || return 0
  if ! calls=$(missing_node_settings 2>&1); then
    report $topic "PROBLEM: nothing is installed without its kernel arguments: ${calls##*): }"
    return 1
  fi
  if [[ -z $calls ]]; then
    withdraw $topic
    return
  fi
  while read -r id route body; do
    if send PATCH "infra-envs/$infra_env_id/hosts/$id/$route" <<<"$body"; then
      echo "Set the $route of host $id"
    else
      report $topic "PROBLEM: the service refuses the $route of host $id, so nothing is installed. Still trying."
    fi
  done <<<"$calls"
  return 1
}
