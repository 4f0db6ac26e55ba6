# Decides which disks may be wiped. The input is lsblk's tree.
#   $listed:  the disks to wipe, each with a serial or wwns, and bytes if known; one that is "kept" wins
#   $facts:   for each disk what lsblk lacks: paths, fabrics and unitSerial
#   $groups:  the volume group of each physical volume, "" for none
#   $spared:  the device that is being installed on, or ""
# Each line of the output is ACTION, KEY, DEVICE and TEXT, between tabs.

def tree: ., (.children[]? | tree);
def plain: (. // "") | ascii_downcase | gsub("^\\s+|\\s+$"; "") | gsub("\\s+"; "_");
def digits: plain | sub("^(0x|eui\\.|naa\\.)"; "") | gsub("[-:]"; "");

# Western Digital adds a prefix, and Seagate twelve characters, to the number on the label.
def is_label_of($long): . as $short | $long == "wd-" + . or (length == 8 and ($long | length == 20 and startswith($short)));
def is_same_serial($other): . as $own | . != "" and (. == $other or is_label_of($other) or ($other | is_label_of($own)));
def is_named_by($entry):
  any(.serial, $facts[.kname].unitSerial | plain; is_same_serial($entry.serial | plain))
  or any(.wwn, .serial | digits; . != "" and IN($entry.wwns[]?));
# BMCs round.
def has_size($entry): ($entry.bytes // 0) as $bytes | $bytes == 0 or (.size - $bytes | fabs) <= $bytes / 50;

def gigabytes: "\(. / 1e9 | floor) GB";
def description: "serial \(.serial // .wwn // "unknown"), \(.size | gigabytes), \(.kname)";
def why_not_local($disks):
  (.wwn // "" | digits) as $wwn
  | if .tran == "usb" or .rm or ($facts[.kname].paths // "" | test("-usb(v\\d)?-")) then "it is removable, or on USB"
    elif .ro then "it is read-only"
    elif (.tran // "" | IN("", "ata", "sata", "sas", "spi", "nvme", "virtio") | not)
      or ($facts[.kname] | .fabrics // "") != "" or ($facts[.kname].paths // "" | test("[/-](fc|iscsi)-")) then "it is on a SAN"
    elif any(tree; .type == "mpath" or .fstype == "mpath_member")
      or (($wwn | test("[^0]")) and ([$disks[] | select((.wwn | digits) == $wwn)] | length > 1)) then "it has several paths, as a shared disk does"
    elif any(tree; .mountpoint // "" | test("^/(run/media/iso|sysroot|boot)?$")) then "this system runs from it"
    else null end;

# Disks with a tie in common hold one volume group, array or file system, whether or not that is active.
def ties: [tree | .kname,
  (select(.fstype == "LVM2_member") | ($groups[.kname] // "unknown") | select(. != "") | "group \(.)"),
  (select(.fstype // "" | test("^(linux_raid_member|btrfs|zfs_member)$")) | .uuid // empty | "set \(.)")];

# A disk that is kept keeps those that it is tied to, and they keep theirs.
def spread:
  map(select(.isWiped | not)) as $kept
  | map(.ties as $own | (first(select(.isWiped) | $kept[] | select(.ties - $own != .ties)) // null) as $other
      | if $other then .isWiped = false | .why = "it shares a volume group or an array with \($other | description), which is kept" else . end)
  | if map(select(.isWiped | not)) == $kept then . else spread end;

([.blockdevices[] | select(.type == "disk" and .size > 0 and (.kname | test("^(zram|nbd)") | not))] | unique_by(.kname)) as $disks
| [$listed[] | select(.kept) as $entry | [$disks[] | select(is_named_by($entry)).kname]] as $keptByUser
| [$listed[] | select(.kept | not) as $entry | [$disks[] | select(is_named_by($entry))] as $named
    | $entry + {named: $named, found: [$named[] | select(has_size($entry)).kname]}] as $entries
| ($disks | map(.kname as $name
    | .isListed = any($entries[]; .found | IN(.[]; $name))
    | .isSpared = any(tree; .kname == $spared)
    | .isKept = any($keptByUser[][]; . == $name)
    | .why = (why_not_local($disks) //
        if .isKept then "you keep it"
        elif any($entries[].found; length > 1 and IN(.[]; $name)) then "another disk has its serial number and size"
        # The BMC has listed the others apart from the one to keep.
        elif .isListed and any($keptByUser[]; . == []) and (any($entries[]; .bytes and IN(.found[]; $name)) | not)
        then "it may be the one that you keep, which this host knows by another name"
        else null end)
    | .isWiped = (.isListed and .why == null and (.isSpared | not))
    | .ties = ties) | spread) as $judged
| ($entries | to_entries[] | .key as $key | .value as $entry
    | (first($judged[] | select(.kname == $entry.found[0])) // null) as $disk
    | "\(.value | if .serial then "serial \(.serial)" else "wwn \(.wwns[0])" end)" as $name
    | if $disk.isWiped then ["wipe", $key, $disk.kname, ($disk | description)]
      elif $disk.isSpared then ["note", $key, $disk.kname, "left to the installer: \($disk | description)"]
      elif $disk.isKept then ["note", $key, $disk.kname, "kept: \($disk | description): you keep it"]
      elif $disk then ["refuse", $key, $disk.kname, "\($disk | description): \($disk.why)"]
      elif $entry.named != [] then ["refuse", $key, "-", "\($entry.named[0] | description): it was listed with \($entry.bytes | gigabytes)"]
      elif $entry.optional then ["note", $key, "-", "not on this host: \($name)"]
      else ["missing", $key, "-", "\($name): this host has no such disk"] end),
  ($judged[] | select((.isListed or .isSpared) | not) | "kept: \(description): \(.why // "it is not listed")" as $text
    | ["note", "kept-\(.kname)", .kname,
        if [.children[]?.label] | IN(.[]; "boot") and IN(.[]; "EFI-SYSTEM") then "PROBLEM: \($text). It can still start CoreOS" else $text end])
| map(tostring | gsub("[[:cntrl:]]"; " ")) | join("\t")
