//go:build linux

package lab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The lab's one network. The gateway is its DNS and DHCP server, registry and proxy.
const (
	Network  = "192.168.111.0/24"
	Gateway  = "192.168.111.1"
	Network6 = "fd00:111::/64"
	Gateway6 = "fd00:111::1"
	// Registry is the name in the examples' pull secret.
	Registry = "registry.example.com"
	// APIAddress is the examples' API VIP.
	APIAddress = "192.168.111.5"
)

func (l *Lab) startNetwork() error {
	for line := range strings.Lines(`link set lo up
		link add site type bridge
		link set site address 52:54:00:ff:ff:01 up
		address add ` + Gateway + `/24 dev site
		address add ` + APIAddress + `/24 dev site
		address add ` + Gateway6 + `/64 dev site nodad`) {
		if err := run("ip", strings.Fields(line)...); err != nil {
			return err
		}
	}
	resolver := filepath.Join(l.Dir, "resolv.conf")
	if err := errors.Join(os.WriteFile(resolver, []byte("nameserver "+Gateway+"\n"), 0o644),
		unix.Mount(resolver, "/etc/resolv.conf", "", unix.MS_BIND, ""), unix.Mount("proc", "/proc", "proc", 0, "")); err != nil {
		return err
	}
	options := []string{
		"--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--leasefile-ro", "--local=/#/",
		"--host-record=" + Registry + "," + Gateway + "," + Gateway6,
		"--dhcp-range=192.168.111.100,static,255.255.255.0", "--dhcp-option=option:dns-server," + Gateway,
		"--dhcp-hostsfile=" + filepath.Join(l.Dir, "leases"), "--dhcp-optsfile=" + filepath.Join(l.Dir, "options"),
		"--dhcp-userclass=set:ipxe,iPXE", "--dhcp-range=tag:ipxe,192.168.111.200,192.168.111.210,255.255.255.0",
		"--host-record=worker-0.example.com,192.168.111.30",
	}
	for _, cluster := range []string{"sno", "compact", "lab"} {
		for name, address := range map[string]string{"api": APIAddress, "api-int": APIAddress, "apps": "192.168.111.6"} {
			options = append(options, fmt.Sprintf("--address=/%s.%s.example.com/%s", name, cluster, address))
		}
	}
	l.site = &site{dnsmasq: exec.CommandContext(l.ctx, "dnsmasq", options...)}
	return errors.Join(os.WriteFile(filepath.Join(l.Dir, "leases"), nil, 0o644), l.dnsmasq.Start())
}

// FreeAPIAddress gives up the API VIP until BecomeCluster, for a preflight that looks at it.
func (l *Lab) FreeAPIAddress() error {
	return run("ip", "address", "delete", APIAddress+"/24", "dev", "site")
}

// Lease has DHCP answer a MAC. It answers no other, so that a static address cannot work by luck.
func (l *Lab) Lease(mac, address string) error {
	return errors.Join(appendTo(filepath.Join(l.Dir, "leases"), mac+","+address+"\n"), l.dnsmasq.Process.Signal(unix.SIGHUP))
}

// offerScript has DHCP name a script to iPXE, which alone gets an address without a lease.
func (l *Lab) offerScript(url string) error {
	return errors.Join(appendTo(filepath.Join(l.Dir, "options"), "tag:ipxe,option:bootfile-name,"+url+"\n"), l.dnsmasq.Process.Signal(unix.SIGHUP))
}

// plug returns a cable to the site's switch, as a socket for QEMU. A port with
// a VLAN carries only frames tagged for it. The tags are handled here, since
// the kernels of build machines often lack 802.1Q.
func plug(name string, vlan uint16) (*os.File, error) {
	descriptor, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	if err := errors.Join(unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request), run("ip", "link", "set", name, "master", "site", "up")); err != nil {
		return nil, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	port, cable := os.NewFile(uintptr(descriptor), name), os.NewFile(uintptr(ends[0]), name)
	var tag []byte
	if vlan != 0 {
		tag = binary.BigEndian.AppendUint16([]byte{0x81, 0}, vlan)
	}
	const addresses = 12
	go forward(port, cable, func(frame []byte) []byte { return slices.Insert(frame, addresses, tag...) })
	go forward(cable, port, func(frame []byte) []byte {
		if !bytes.HasPrefix(frame[addresses:], tag) {
			return nil
		}
		return slices.Delete(frame, addresses, addresses+len(tag))
	})
	return os.NewFile(uintptr(ends[1]), name), nil
}

func forward(from io.Reader, to io.Writer, change func([]byte) []byte) {
	const header = 14
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if n >= header {
			_, _ = to.Write(change(buffer[:n])) // a switch may drop frames
		}
	}
}
