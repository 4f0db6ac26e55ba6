#!/bin/bash
# Runs the demo in a terminal, and saves the screen as docs/screenshot.svg while the disk is written.
set -euo pipefail
cd "$(dirname "$0")/.."

columns=112 rows=26 moment='Writing image to disk'

work=$(mktemp -d)
terminal() { tmux -S "$work/socket" -f /dev/null "$@"; }
trap 'terminal kill-server 2>/dev/null || true; rm -r "$work"' EXIT

terminal new-session -d -x $columns -y $rows bin/demo
screen=''
until grep -q "$moment" <<<"$screen"; do
	sleep 0.3
	screen=$(terminal capture-pane -p)
done
# bareboot only warns at the first, and the demo needs a moment to remove its files.
while terminal send-keys C-c 2>/dev/null; do
	sleep 3
done

lines=$(wc -l <<<"$screen")
{
	echo "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 $((columns * 17 / 2 + 32)) $((lines * 19 + 28))'>"
	echo "<rect width='100%' height='100%' rx='8' fill='#1c2128'/>"
	echo "<g font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' font-size='14' fill='#e6edf3'>"
	# Viewers collapse plain spaces.
	sed 's/&/\&amp;/g; s/</\&lt;/g; s/ /\xc2\xa0/g' <<<"$screen" | awk 'NF { printf "<text x=\"16\" y=\"%d\">%s</text>\n", 9 + NR * 19, $0 }'
	echo "</g></svg>"
} >docs/screenshot.svg
