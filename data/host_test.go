//go:build linux

package data_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// host is a directory that plays a live system: the scripts, with their paths moved into it, and fake commands.
type host struct {
	t    *testing.T
	root string
}

func newHost(t *testing.T) host {
	for _, program := range []string{"bash", "jq", "awk", "flock"} {
		testenv.Program(t, program)
	}
	h := host{t, t.TempDir()}
	var moves []string
	for _, path := range []string{"/etc/", "/run/", "/usr/local/", "/proc/uptime", "/sys/"} {
		moves = append(moves, path, h.root+path)
	}
	mover := strings.NewReplacer(append(moves, "EUID != 0", "0")...)
	require.NoError(t, fs.WalkDir(data.Host, "host", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, _ := data.Host.ReadFile(name)
			h.write(strings.TrimPrefix(name, "host"), mover.Replace(string(text)))
		}
		return err
	}))
	h.write("/etc/bareboot/settings", "CLUSTER=lab.example.com\nRENDEZVOUS_IP=192.0.2.20\n"+
		"AGENT_IMAGE=quay.io/ocp/art@sha256:1\nRELEASE_IMAGE=quay.io/ocp/release@sha256:2\n")
	h.fake("podman", "exit 1")
	h.fake("ip", fakeIP)
	for _, name := range []string{"systemctl", "udevadm", "sleep", "agetty"} {
		h.fake(name, "")
	}
	return h
}

// fakeIP has eno1 on 192.0.2.0/24 and an unplugged eno2. Variables say what is wrong.
const fakeIP = `
case $* in
  *'-json link show') echo '[{"ifname": "eno1", "link_type": "ether", "address": "52:54:00:00:01:00"},
    {"ifname": "eno2", "link_type": "ether", "address": "52:54:00:00:01:01"}]' ;;
  '-json address show') echo '[{"address": "52:54:00:00:01:00", "addr_info": [{"local": "'"${ADDRESS-192.0.2.21}"'"}]}]' ;;
  '-oneline link show') printf '%s\n' '1: lo: <UP,LOWER_UP>' "2: eno1: <UP,${LINK-LOWER_UP}>" '3: eno2: <NO-CARRIER,UP>' ;;
  '-oneline address show to'*) [[ $5 != "${ADDRESS-}" ]] || echo "2: eno1 inet $5/24" ;;
  '-oneline address'*) [[ -z ${ADDRESS-x} ]] || echo "2: eno1 inet ${ADDRESS-192.0.2.21}/24" ;;
  '-oneline route get'*)
    [[ ${ADDRESS-192.0.2.21} == 192.0.2.* ]] || exit 2
    if [[ $4 == 192.0.2.* ]]; then echo "$4 dev eno1 src 192.0.2.21"
    elif [[ -n ${GATEWAY-x} ]]; then echo "$4 via 192.0.2.1 dev eno1 src 192.0.2.21"
    else exit 2; fi ;;
  neighbour*) if [[ " ${ABSENT-} " == *" $4 "* ]]; then echo "$4 FAILED"; else echo "$4 lladdr 52:54:00:ff:ff:01 STALE"; fi ;;
esac`

func (h host) write(path, text string) {
	require.NoError(h.t, os.MkdirAll(filepath.Dir(h.root+path), 0o755))
	require.NoError(h.t, os.WriteFile(h.root+path, []byte(text), 0o755))
}

// read returns "" for a file that does not exist.
func (h host) read(path string) string {
	text, _ := os.ReadFile(h.root + path)
	return string(text)
}

// fake adds a command, whose calls are logged in /calls.
func (h host) fake(name, script string) {
	h.write("/fake/"+name, "#!/bin/bash\necho \""+name+" $*\" >>\"$ROOT/calls\"\n"+script+"\n")
}

// run returns the output of a script, which finds the root in $ROOT and the libraries in $LIB.
func (h host) run(script string, variables ...string) string {
	command := exec.Command("bash", "-c", script)
	path := []string{h.root + "/usr/local/sbin", h.root + "/usr/local/bin", h.root + "/fake", os.Getenv("PATH")}
	command.Env = append(variables, "ROOT="+h.root, "LIB="+h.root+"/usr/local/share/bareboot", "PATH="+strings.Join(path, ":"))
	output, _ := command.CombinedOutput()
	return strings.TrimSpace(string(output))
}
