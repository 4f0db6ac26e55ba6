package sitefiles

import (
	"fmt"
	"strconv"
	"strings"
)

// Unit describes the systemd unit of `bareboot site serve`. Its paths are absolute.
type Unit struct {
	Cluster string
	// Command is the program and its arguments.
	Command []string
	// Dir is the asset directory. The bundle's disk is not required: systemd would stop DNS too when that is unplugged.
	Dir string
	// UserID must be able to read the directory's secrets.
	UserID int
}

const hardening = `NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
PrivateDevices=yes
PrivateIPC=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
MemoryDenyWriteExecute=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
UMask=0077
`

// Render returns the unit. It can read files, and write none.
func (u Unit) Render() []byte {
	capabilities := "CAP_NET_BIND_SERVICE"
	if u.UserID == 0 { // after sudo, root's files lie in another user's home
		capabilities += " CAP_DAC_READ_SEARCH"
	}
	var command []string
	for _, argument := range u.Command {
		command = append(command, quoted(argument))
	}
	text := fmt.Appendf(nil, "[Unit]\nDescription=Site services of cluster %s\n"+
		"Wants=network-online.target\nAfter=network-online.target\nStartLimitIntervalSec=0\n", strings.Trim(quoted(u.Cluster), `"`))
	text = fmt.Appendf(text, "RequiresMountsFor=%s\n", quoted(u.Dir))
	// The colon keeps systemd from expanding variables.
	return fmt.Appendf(text, "\n[Service]\nExecStart=:%s\nRestart=always\nRestartSec=2\nUser=%d\n"+
		"AmbientCapabilities=%[3]s\nCapabilityBoundingSet=%[3]s\n%s\n[Install]\nWantedBy=multi-user.target\n",
		strings.Join(command, " "), u.UserID, capabilities, hardening)
}

// quoted keeps text from becoming a unit's syntax, or a specifier.
func quoted(text string) string { return strings.ReplaceAll(strconv.Quote(text), "%", "%%") }
