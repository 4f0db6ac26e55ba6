# shellcheck shell=bash
# The revision: the values that the install runs with, which `bareboot agent apply`
# can change. The workstation and the hosts exchange it through the cluster's
# ui-settings, a text that the service stores and never reads.

# shellcheck source=api.sh
source "${BASH_SOURCE[0]%/*}/api.sh"

image_revision=$config_dir/revision.json

# send METHOD PATH sends its input as the user, or fails.
send() {
  call --fail --request "$1" --header "@$config_dir/user.header" --header 'Content-Type: application/json' \
    --data-binary @- --output /dev/null "${service_url}api/assisted-install/v2/$2"
}

# posted_revision CLUSTER prints the one in the service, as a JSON string.
posted_revision() {
  get user "clusters/$1/ui-settings"
}

# judge_image reads a posted revision, and prints what it makes of this host.
judge_image() {
  jq -r --arg macs "$(macs)" --slurpfile image "$image_revision" '
    def own: first(.[]? | select(any(.macs[]; IN($macs | split("\n")[])))) // null;
    fromjson | ($image[0].hosts | own) as $booted | ((.hosts | own) != null) as $is_listed
    | ([.outdated[]? | select((.removed | not) == $is_listed)] | own) as $entry
    | if $entry == null then "current"
      elif $entry.removed then "removed"
      elif $entry.network != $booted.network or $entry.wipeDisks != $booted.wipeDisks then "changed"
      elif $entry.oldName and $entry.oldName == $booted.name then "changed"
      else "current" end'
}

# is_outdated CLUSTER succeeds if apply has changed what this host took from its
# image, or taken the host out. Such a host must not register. Without an answer, the last one stands.
is_outdated() {
  local topic=52-outdated posted verdict=
  is_adding_nodes && return 1
  posted=$(posted_revision "$1")
  if [[ $posted == *outdated* ]]; then
    verdict=$(judge_image <<<"$posted")
  elif [[ $posted == *format* ]]; then
    verdict=current
  fi
  case $verdict in
    current) withdraw $topic ;;
    removed) report $topic "This host was taken out of the cluster, and is not installed. It can be powered off." ;;
    changed) report $topic "PROBLEM: this host's network, name or wipeDisks changed in the files: boot it again, from a new image" ;;
  esac
  [[ -e $run_dir/status/$topic ]]
}
