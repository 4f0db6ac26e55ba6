# shellcheck shell=bash
# Takes the updates of `bareboot agent apply` on the rendezvous host. They replace
# the image's files, so that a new database is filled with the new values too.

# shellcheck source=revision.sh
source "${BASH_SOURCE[0]%/*}/revision.sh"
# shellcheck source=appliance.sh
source "${BASH_SOURCE[0]%/*}/appliance.sh"

folders=(manifests extra-manifests hostconfig hostnames)
variable_files=(settings service.env)
applied_revision=$run_dir/revision.json
# These are under /etc for its SELinux label, which lets the client read the files.
draft=/etc/assisted/update.draft
pending=/etc/assisted/update.pending
fallback=/etc/assisted/update.fallback

current_revision() {
  if [[ -e $applied_revision ]]; then
    echo "$applied_revision"
  else
    echo "$image_revision"
  fi
}

# hold_reason prints why the install must not start, or fails.
hold_reason() {
  [[ -e $applied_revision ]] && jq -er '.hold // empty' "$applied_revision"
}

# post_revision tells the workstation and the other hosts what this one runs with.
post_revision() {
  jq -c tojson "$(current_revision)" | send PUT "clusters/$1/ui-settings"
}

# draft_current copies all that an update can change.
draft_current() {
  rm -rf "$draft"
  mkdir -m 0700 "$draft"
  mkdir -p "${folders[@]/#//etc/assisted/}" &&
    cp -a "${folders[@]/#//etc/assisted/}" "${variable_files[@]/#/$config_dir/}" "$draft" &&
    cp "$(current_revision)" "$draft/revision.json"
}

# empty_draft removes the files that an update brings again, if they stay. It never
# brings the pull secret, or what an appliance came with.
empty_draft() {
  local name
  find "$draft/hostconfig" "$draft/hostnames" -mindepth 1 -delete
  rm -f "$draft/manifests/"{operators,agent-config}.yaml
  [[ -e $own_selector ]] || rm -f "$draft/manifests/nmstateconfig.yaml"
  while IFS= read -r name; do
    rm -f "$draft/extra-manifests/${name##*/}"
  done < <(jq -r '.settings | keys[] | select(startswith("manifest ")) | ltrimstr("manifest ")' "$(current_revision)")
}

# draft_files REQUEST replaces the draft's files and variables.
draft_files() {
  local mode data path name
  empty_draft
  jq -r '.update.files[] | "\(.mode) =\(.data // "") \(.path)"' "$1" >"$draft/list" || return
  while read -r mode data path; do
    [[ " ${folders[*]} " == *" ${path%%/*} "* && /$path/ != */../* && $mode == 6[04][04] ]] || return
    base64 --decode <<<"${data#=}" | install -D -m "$mode" /dev/stdin "$draft/$path" || return
  done <"$draft/list"
  restore_selector "$draft/manifests/infraenv.yaml" || return
  for name in "${variable_files[@]}"; do
    jq -Rr --slurpfile request "$1" '
      (split("=")[0] // "") as $name | $request[0].update.variables[$name] as $value
      | if $value and ($name | IN("EXPECTED_HOSTS", "ALL_HOSTS_DESCRIBED", "HAS_OVERRIDES", "HW_VALIDATOR_REQUIREMENTS"))
        then "\($name)=\($value | gsub("\n"; ""))" else . end' "$config_dir/$name" >"$draft/$name" || return
  done
}

# finish_update moves a pending update into place. If it is cut short, it can run again.
finish_update() {
  local name
  [[ -d $pending ]] || return 0
  if [[ -e $pending/register-again ]]; then
    rm -f "$run_dir/cluster-registered"
  fi
  rm -f "$run_dir/hosts-configured"
  for name in "${folders[@]}"; do
    rm -rf "/etc/assisted/$name"
    cp -a "$pending/$name" /etc/assisted/ || exit
  done
  for name in "${variable_files[@]}"; do
    cp -a "$pending/$name" "$config_dir/.new" && mv "$config_dir/.new" "$config_dir/$name" || exit
  done
  install -m 0600 "$pending/revision.json" "$applied_revision" || exit
  # It must go in one step, or a part of it could be taken for the whole.
  rm -rf "$draft" && mv "$pending" "$draft" && rm -rf "$draft"
}

# An empty database is the one way to register again that every release has.
empty_database() {
  systemctl restart --no-block bareboot-database.service
  sleep 60
  exit 1 # only if the restart has failed to end this script
}

# fetch_update CLUSTER FILE saves a request that is new, or else fails.
fetch_update() {
  local posted state
  posted=$(posted_revision "$1") || return
  # The usual case costs no jq.
  [[ $posted != "${last_posted-}" ]] || return
  (umask 077 && jq -c 'fromjson? // {}' <<<"$posted" >"$2") || return
  state=$(jq -r --slurpfile current "$(current_revision)" '
    if .id == $current[0].id then (if .update then "stale" else "posted" end)
    elif .update and .format == 1 then "new" else "stale" end' "$2")
  case $state in
    posted) last_posted=$posted ;;
    stale) post_revision "$1" ;;
  esac
  [[ $state == new ]]
}

# take_update CLUSTER FILE makes a request the current revision, and answers it.
take_update() {
  local cluster_id=$1 request=$2
  if jq -e .update.registerAgain "$request" >/dev/null; then
    draft_current && rm -rf "$fallback" && mv "$draft" "$fallback" || return
  fi
  draft_current && jq -c 'del(.update)' "$request" >"$draft/revision.json" || return
  if jq -e .update.files "$request" >/dev/null; then
    draft_files "$request" || return
    # What made the preparation fail may be corrected now.
    : >"$run_dir/install-requests"
  fi
  if [[ -d $fallback ]]; then
    touch "$draft/register-again"
  fi
  mv "$draft" "$pending" || return
  last_posted=
  finish_update
  echo "Took an update from bareboot agent apply"
  [[ -e $run_dir/cluster-registered ]] || empty_database
  post_revision "$cluster_id"
}

# fall_back REASON undoes an update that the service refuses, or that fails three
# times, since without a cluster no other could arrive. The install stays on hold.
fall_back() {
  [[ -d $fallback ]] || return 0
  echo >>"$fallback/failures"
  [[ $1 == *'Code: 4'* ]] || (($(wc -l <"$fallback/failures") >= 3)) || return 0
  jq -c --arg reason "$1" --slurpfile refused "$(current_revision)" \
    '. + {id: $refused[0].id, hold: "refused", refusal: $reason}' "$fallback/revision.json" >"$fallback/refused.json" &&
    mv "$fallback/refused.json" "$fallback/revision.json" &&
    touch "$fallback/register-again" && mv "$fallback" "$pending" || return
  finish_update
  empty_database
}

forget_fallback() {
  rm -rf "$fallback"
}
