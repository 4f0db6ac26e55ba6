package preflight

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/beevik/ntp"

	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// The service refuses hosts whose clocks are further apart.
const clockLimit = 4 * time.Minute

func (s *checker) ntpProbes() (probes []probe) {
	for _, source := range s.Live.NTPSources {
		probes = append(probes, func(context.Context) []status.Check {
			about := subject{workflow.CheckNTP, source}
			answer, err := ntp.QueryWithOptions(source, ntp.QueryOptions{Timeout: 3 * time.Second})
			if err != nil {
				_, cause := netcause.Of(err)
				return about.is(status.NotChecked, "it does not answer this machine: "+cause, "ask it from the hosts' network")
			}
			switch err, offset := answer.Validate(), answer.ClockOffset.Abs().Round(time.Second); {
			case err != nil:
				return about.is(status.CheckFailed, "its time cannot be used: "+err.Error(), "synchronise that server, or let it serve its local clock")
			case offset > clockLimit:
				return about.is(status.CheckWarning, fmt.Sprintf("its time is %s from this machine's", offset), "set the clock that is wrong: the cluster's certificates start at this machine's time")
			}
			return about.passed(fmt.Sprintf("it serves the time, at stratum %d", answer.Stratum))
		})
	}
	if len(probes) == 0 {
		return []probe{fixed(subject{workflow.CheckNTP, "time servers"}.is(status.NotChecked, "the config names none", "give the hosts one by DHCP or in additionalNTPSources"))}
	}
	return probes
}

func (s *checker) addressProbes() (probes []probe) {
	if !s.Cluster.HasUserLoadBalancer {
		for _, vip := range s.Cluster.VIPs() {
			probes = append(probes, func(ctx context.Context) []status.Check {
				return checkFree(ctx, "VIP "+vip.String(), vip, func() bool { return false })
			})
		}
	}
	for _, host := range s.Hosts {
		for _, address := range host.Addresses {
			probes = append(probes, func(ctx context.Context) []status.Check {
				return checkFree(ctx, fmt.Sprintf("%s of %s", address, host.Label()), address, func() bool {
					s.bmcsDone.Wait()
					_, isOn := s.isOn.Load(host.BootMAC)
					return isOn
				})
			})
		}
	}
	return probes
}

// checkFree needs no privileges. A connection shows a holder even when it is
// refused, and on our own network the kernel tells when no one answers ARP.
func checkFree(ctx context.Context, name string, address netip.Addr, ownerIsOn func() bool) []status.Check {
	const api, kubelet = 6443, 10250
	about, ports := subject{workflow.CheckAddressInUse, name}, []uint16{22, 443, api, kubelet}
	var isCluster, isHeld, isUnknown atomic.Bool
	var group sync.WaitGroup
	for _, port := range ports {
		group.Go(func() {
			start := time.Now()
			switch conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", netip.AddrPortFrom(address, port).String()); {
			case err == nil:
				conn.Close()
				isHeld.Store(true)
				isCluster.CompareAndSwap(false, port == api || port == kubelet)
			case isRefused(err):
				isHeld.Store(true)
			// A firewall gives the same error at once, where ARP takes seconds.
			case !errors.Is(err, syscall.EHOSTUNREACH) || time.Since(start) < time.Second:
				isUnknown.Store(true)
			}
		})
	}
	switch group.Wait(); {
	case isCluster.Load():
		return about.is(status.CheckFailed, "a cluster is running there",
			"choose another address, or if that cluster is to be replaced, power its servers off first")
	case isHeld.Load() && ownerIsOn():
		return about.is(status.CheckWarning, "something answers there", "the server is on, so that may be its old system; if it is not, choose another address")
	case isHeld.Load():
		return about.is(status.CheckFailed, "something answers there", "power its holder off, or choose another address")
	case !isUnknown.Load() && isOnOwnNetwork(address):
		return about.passed("nothing on the network has it")
	}
	return about.is(status.NotChecked, "nothing answers, which from here proves nothing", "run the preflight on the hosts' network")
}

func isOnOwnNetwork(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(each net.Addr) bool {
		network, ok := each.(*net.IPNet)
		return ok && network.Contains(address.AsSlice())
	})
}

func isRefused(err error) bool {
	kind, _ := netcause.Of(err)
	return kind == netcause.Refused
}
