# shellcheck shell=bash
# An appliance can have networks of its own, which stay if its cluster's files
# have none. The client takes them only if the InfraEnv selects them.

# shellcheck source=common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

own_selector=$run_dir/own-selector

# selector 1 prints only an InfraEnv's network selector, and selector 0 all else.
selector() {
  awk -v wanted="$1" '/^(  )?[^ ]/ { inside = /^  nmStateConfigLabelSelector:/ } inside == wanted'
}

# restore_selector INFRAENV puts the appliance's own back, if it has one.
restore_selector() {
  [[ -e $own_selector ]] || return 0
  selector 0 <"$1" | sed "/^spec:/r $own_selector" >"$1.new" && mv "$1.new" "$1"
}
