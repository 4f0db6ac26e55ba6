//go:build linux

package data_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const profiles = "/etc/NetworkManager/system-connections/"

// newBootedHost has run bareboot-network. Its nmcli lists /listing, and answers `--get-values X` from the variable X.
func newBootedHost(t *testing.T, isStatic bool) host {
	h := newHost(t)
	if isStatic {
		h.write("/etc/assisted/network/host0/mac_interface.ini", "52:54:00:00:01:00=eth0\n")
		h.write("/etc/assisted/network/host0/eth0.nmconnection", "interface-name=eth0\n")
	}
	h.fake("coreos-installer", `echo "real $*"`)
	h.fake("nmcli", `
case $* in
  *UUID,TYPE*) sed "s#:/#:$ROOT/#" $ROOT/listing ;;
  *UUID,AUTO*) sed "s#:/#:$ROOT/#" $ROOT/listing | cut -d: -f1,3,5,6 ;;
  *--get-values*) name=$* && name=${name#*--get-values } && name=${name%% *} && printenv "${name//[.-]/_}" ;;
  *reapply*) [[ -z ${NO_REAPPLY-} ]] ;;
esac`)
	h.write("/listing", "")
	h.run("bareboot-network")
	return h
}

// changes returns the calls of nmcli that change something.
func (h host) changes() (calls []string) {
	for line := range strings.Lines(h.read("/calls")) {
		if call, ok := strings.CutPrefix(line, "nmcli "); ok && !strings.Contains(call, "--get-values") && !strings.Contains(call, " load ") {
			calls = append(calls, strings.TrimSpace(call))
		}
	}
	return calls
}

func TestRepairedProfilesReachTheInstalledNode(t *testing.T) {
	const dhcp = "--append-karg ip=eno1:dhcp --append-karg ip=52-54-00-00-01-00:dhcp,dhcp6 "
	const iscsi = "--append-karg rd.iscsi.firmware=1 "
	for name, c := range map[string]struct {
		isStatic, isRepaired bool
		given, want          string
	}{
		"untouched":      {false, false, dhcp, dhcp},
		"static":         {true, true, "--copy-network ", "--copy-network "},
		"among static":   {false, true, "--copy-network ", "--copy-network "},
		"none is static": {false, true, dhcp + "--append-karg rw ", "--copy-network --append-karg rw "},
		"an appliance":   {false, true, "--save-partlabel agentboot ", "--copy-network --save-partlabel agentboot "},
		"iSCSI":          {false, true, iscsi + dhcp, "--copy-network " + iscsi + dhcp},
	} {
		h := newBootedHost(t, c.isStatic)
		if c.isRepaired {
			h.write(profiles+"Wired connection 1.nmconnection", "repaired")
		}
		output := h.run("source $LIB/profiles.sh; intercept_installer; coreos-installer install " + c.given + "/dev/sda 2>/dev/null")
		assert.Equal(t, "real install "+c.want+"/dev/sda", output, name)
	}
}

func TestTheInstallerKeepsItsExitCode(t *testing.T) {
	h := newBootedHost(t, false)
	h.fake("coreos-installer", `printf '[%s]' "$@"; exit 3`)
	assert.Equal(t, "[iso][a b] 3", h.run(`source $LIB/profiles.sh; intercept_installer; coreos-installer iso 'a b'; echo " $?"`))
}

func TestTheNodeStartsTheProfilesThatAreActive(t *testing.T) {
	h := newBootedHost(t, true)
	h.write(profiles+"new.nmconnection", "new")
	h.write("/listing", "new:802-3-ethernet:yes:activated:eno1:"+profiles+"new.nmconnection\n"+
		"generated:802-3-ethernet:yes:activated:eno3:/run/Wired connection 3.nmconnection\n"+
		"leaseless:802-3-ethernet:yes:activating:eno4:/run/Wired connection 4.nmconnection\n"+
		"lo:loopback:no:activated:lo:/run/lo.nmconnection\n"+
		"old:802-3-ethernet:yes:::"+profiles+"eth0.nmconnection\n")
	h.run("bareboot-coreos-installer install /dev/sda", "connection_interface_name=eno1")
	assert.Equal(t, []string{
		"connection modify uuid generated connection.autoconnect yes", "connection modify uuid old connection.autoconnect no",
	}, h.changes())
}

func TestChangedProfilesAreActivatedOnce(t *testing.T) {
	const routes = "ipv4_routes=0.0.0.0/0 192.0.2.254 0 table=254, 10.0.0.0/8 192.0.2.2, 0.0.0.0/0 192.0.2.3 table=200"
	for name, c := range map[string]struct {
		state           string
		variables, want []string
	}{
		"active":      {"yes:activated:eno1", []string{routes}, []string{"device reapply eno1"}},
		"a large one": {"yes:activated:eno1", []string{"NO_REAPPLY=1"}, []string{"device reapply eno1", "--wait 0 connection up uuid u"}},
		"inactive":    {"yes::", nil, []string{"--wait 0 connection up uuid u"}},
		"turned off":  {"no::", nil, nil},
		"a gateway": {
			"yes:activated:eno1", []string{routes, "ipv4_gateway=192.0.2.1"},
			[]string{"connection modify uuid u -ipv4.routes 0.0.0.0/0 192.0.2.254 0 table=254", "device reapply eno1"},
		},
	} {
		h := newBootedHost(t, true)
		h.write(profiles+"my profile.nmconnection", "repaired")
		h.write("/listing", "u:ethernet:"+c.state+":"+profiles+"my profile.nmconnection\n"+
			"same:ethernet:yes:activated:eno2:"+profiles+"eth0.nmconnection\n")
		h.run("source $LIB/profiles.sh; activate_changes; activate_changes", c.variables...)
		assert.Equal(t, c.want, h.changes(), name)
	}
}

func TestOnlyAnotherConfigReplacesARepair(t *testing.T) {
	h := newBootedHost(t, true)
	assert.Equal(t, "interface-name=eno1\n", h.read(profiles+"eth0.nmconnection"))
	h.write(profiles+"eth0.nmconnection", "repaired")
	h.run("bareboot-network")
	assert.Equal(t, "repaired", h.read(profiles+"eth0.nmconnection"))

	h.write("/etc/assisted/network/host0/eth0.nmconnection", "from a config image\n")
	h.run("bareboot-network")
	assert.Equal(t, "from a config image\n", h.read(profiles+"eth0.nmconnection"))
	assert.Empty(t, h.run("source $LIB/profiles.sh; is_repaired && echo repaired"))
}

func TestTheConsoleFollowsARepairByHand(t *testing.T) {
	h := newBootedHost(t, false)
	h.write("/listing", "u:ethernet:yes:activated:eno1:"+profiles+"a\n")
	h.write("/run/bareboot/status/08-connectivity", "PROBLEM: no address\n")
	h.write("/run/user/1000/bus", "")
	h.write("/etc/bareboot/password", "SECRET")
	h.fake("pgrep", "exit 1")
	h.fake("curl", "exit 7")
	h.fake("getent", "echo 'core:*:'")
	h.fake("chpasswd", "cat >$ROOT/shadow")
	// The first pause makes the repair, and the second ends the script.
	h.fake("sleep", `[[ ! -e $ROOT/etc/resolv.conf ]] || kill $PPID
		mkdir -p $ROOT`+profiles+`; echo repaired >$ROOT`+profiles+`a; echo nameserver 192.0.2.53 >$ROOT/etc/resolv.conf`)
	h.run("echo WORKFLOW=addnodes >>$ROOT/etc/bareboot/settings; bareboot-console")

	assert.Equal(t, "core:SECRET\n", h.read("/shadow"))
	screen := h.read("/etc/issue.d/60-bareboot.issue")
	assert.Contains(t, screen, "log in as core and run bareboot-repair.\nThe password is in node-password")
	assert.Contains(t, screen, "the installed node gets them")
	assert.Equal(t, []string{"device reapply eno1"}, h.changes())
	assert.Equal(t, 1, strings.Count(h.read("/calls"), "try-restart --no-block bareboot-service.service bareboot-agent.service"))
	assert.FileExists(t, h.root+"/usr/local/sbin/coreos-installer")
}

func TestOnlyAPersonOnABrokenHostIsOfferedTheRepair(t *testing.T) {
	testenv.Program(t, "script")
	h := newHost(t)
	h.write("/usr/local/bin/bareboot-repair", "#!/bin/bash\necho OFFERED\n")
	h.write("/rc", "source $ROOT/etc/profile.d/bareboot.sh; exit\n")
	const login = "script -qc 'bash --rcfile $ROOT/rc -i' /dev/null"
	assert.NotContains(t, h.run(login), "OFFERED")

	h.write("/run/bareboot/network-fault", "")
	assert.Contains(t, h.run(login), "OFFERED")
	for _, other := range []string{
		"SUDO_USER=core " + login, "bash --rcfile $ROOT/rc -i", "source $ROOT/rc",
		"script -qc 'bash $ROOT/rc' /dev/null", "script -qc 'bash --rcfile $ROOT/rc -ic true' /dev/null",
	} {
		assert.NotContains(t, h.run(other), "OFFERED", other)
	}
}

func TestRepairAsksAgainUntilTheNetworkWorks(t *testing.T) {
	testenv.Program(t, "script")
	h := newBootedHost(t, false)
	h.fake("nmtui", "echo edit >>$ROOT/edits")
	h.fake("systemctl", `cd $ROOT/run/bareboot; [[ $1 == start ]] || exit 0
		if (($(wc -l <$ROOT/edits) < 2)); then echo no link | tee network-fault >network-finding
		else rm network-fault; echo >network-finding; fi`)
	assert.Contains(t, h.run("bareboot-repair"), "needs a terminal")
	assert.Regexp(t, `(?s)does not work: no link.*Open nmtui again\?.*The network works`, h.run("echo | script -qc bareboot-repair /dev/null"))

	h.write("/run/bareboot/install-started", "")
	assert.Contains(t, h.run("script -qc bareboot-repair /dev/null"), "The install has started")
	assert.Equal(t, "edit\nedit\n", h.read("/edits"))
}
