//go:build linux

package lab

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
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

// FleetSites has the API address of each cluster of a fleet, by its name.
var FleetSites = map[string]string{"east": "192.168.111.7", "north": "192.168.111.8", "west": "192.168.111.9"}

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
	if err := errors.Join(
		os.WriteFile(resolver, []byte("nameserver "+Gateway+"\n"), 0o644),
		unix.Mount(resolver, "/etc/resolv.conf", "", unix.MS_BIND, ""),
		unix.Mount("proc", "/proc", "proc", 0, ""),
	); err != nil {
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
	clusters := map[string]string{"sno": APIAddress, "compact": APIAddress, "lab": APIAddress, "telco": APIAddress}
	maps.Copy(clusters, FleetSites)
	for cluster, api := range clusters {
		for name, address := range map[string]string{"api": api, "api-int": api, "apps": "192.168.111.6"} {
			options = append(options, fmt.Sprintf("--address=/%s.%s.example.com/%s", name, cluster, address))
		}
	}
	l.site = &site{dnsmasq: exec.CommandContext(l.ctx, "dnsmasq", options...)}
	return errors.Join(os.WriteFile(filepath.Join(l.Dir, "leases"), nil, 0o644), l.dnsmasq.Start())
}

// FreeAPIAddress releases the API VIP until BecomeCluster, for the preflight check that it is unused.
func (l *Lab) FreeAPIAddress() error {
	return run("ip", "address", "delete", APIAddress+"/24", "dev", "site")
}

// Lease adds a DHCP lease for a MAC. Other MACs get none, so that DHCP cannot hide a broken static address.
func (l *Lab) Lease(mac, address string) error {
	err := appendTo(filepath.Join(l.Dir, "leases"), mac+","+address+"\n")
	return errors.Join(err, l.dnsmasq.Process.Signal(unix.SIGHUP))
}

// setBootScript makes DHCP offer a script to iPXE, the only client that gets an address without a lease.
func (l *Lab) setBootScript(url string) error {
	err := appendTo(filepath.Join(l.Dir, "options"), "tag:ipxe,option:bootfile-name,"+url+"\n")
	return errors.Join(err, l.dnsmasq.Process.Signal(unix.SIGHUP))
}

// newSwitchPort adds a port to the site's switch, and returns a socket for QEMU. A port with
// a VLAN carries only frames tagged for it. The tags are handled here, since
// the kernels of build machines often lack 802.1Q.
func newSwitchPort(name string, vlan uint16) (*os.File, error) {
	descriptor, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	tapErr := unix.IoctlIfreq(descriptor, unix.TUNSETIFF, request)
	if err := errors.Join(tapErr, run("ip", "link", "set", name, "master", "site", "up")); err != nil {
		return nil, err
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	port, socket := os.NewFile(uintptr(descriptor), name), os.NewFile(uintptr(ends[0]), name)
	var tag []byte
	if vlan != 0 {
		tag = binary.BigEndian.AppendUint16([]byte{0x81, 0}, vlan)
	}
	const tagOffset = 12 // after the two MAC addresses
	go forward(port, socket, func(frame []byte) []byte { return slices.Insert(frame, tagOffset, tag...) })
	go forward(socket, port, func(frame []byte) []byte {
		if !bytes.HasPrefix(frame[tagOffset:], tag) {
			return nil
		}
		return slices.Delete(frame, tagOffset, tagOffset+len(tag))
	})
	return os.NewFile(uintptr(ends[1]), name), nil
}

func forward(from io.Reader, to io.Writer, change func([]byte) []byte) {
	const headerSize = 14
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if n >= headerSize {
			_, _ = to.Write(change(buffer[:n])) // a switch may drop frames
		}
	}
}
