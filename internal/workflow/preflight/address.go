package preflight

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	sshPort     = 22
	httpsPort   = 443
	apiPort     = 6443
	kubeletPort = 10250
)

func (c *checker) addressProbes() (probes []probe) {
	add := func(name string, address netip.Addr, ownerIsOn func() bool) {
		probes = append(probes, func(ctx context.Context) []status.Check {
			return c.checkAddressIsFree(ctx, subject{workflow.CheckAddressInUse, name}, address, ownerIsOn)
		})
	}
	if !c.Cluster.HasUserLoadBalancer {
		for _, vip := range c.Cluster.VIPs() {
			add("VIP "+vip.String(), vip, func() bool { return false })
		}
	}
	for _, host := range c.Hosts {
		for _, address := range host.Addresses {
			add(fmt.Sprintf("%s of %s", address, host.Label()), address, func() bool { return c.isPoweredOn(host) })
		}
	}
	return probes
}

// checkAddressIsFree needs no privileges. Even a refused connection shows that the
// address is in use, and on a local subnet the kernel reports when nothing answers ARP.
func (c *checker) checkAddressIsFree(ctx context.Context, about subject, address netip.Addr, ownerIsOn func() bool) []status.Check {
	ports := []uint16{sshPort, httpsPort, apiPort, kubeletPort}
	states := make([]portState, len(ports))
	var group sync.WaitGroup
	for i, port := range ports {
		group.Go(func() { states[i] = c.network.probePort(ctx, netip.AddrPortFrom(address, port)) })
	}
	group.Wait()

	isOpen := func(port uint16) bool { return states[slices.Index(ports, port)] == portOpen }
	isInUse := slices.Contains(states, portOpen) || slices.Contains(states, portClosed)
	switch {
	case isOpen(apiPort) || isOpen(kubeletPort):
		return about.failed("a cluster is running there",
			"choose another address, or if that cluster is to be replaced, power its servers off first")
	case isInUse && ownerIsOn():
		return about.warning("something answers there",
			"the server is on, so that may be its old system; if it is not, choose another address")
	case isInUse:
		return about.failed("something answers there", "power off the machine that uses it, or choose another address")
	case !slices.Contains(states, portUnknown) && c.network.linkTo(address).name != "":
		return about.passed("nothing on the network has it")
	}
	return about.notChecked("nothing answers, which from here proves nothing", "run the preflight on the hosts' network")
}
