package site

import (
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// Record returns what the asset directory keeps of a site that hosts are told to install.
// What an earlier record learned from `apply` or from the installed cluster stays.
func (s Site) Record(earlier assetdir.Install) assetdir.Install {
	return assetdir.Install{
		ClusterName: s.Cluster.Name, Version: s.Release.Version, RendezvousIP: s.Cluster.RendezvousIP,
		HostCount: s.Cluster.HostCounts.Total(), Hosts: IDs(s.AllHosts()), DiskHints: s.DiskHints(), APIVIPs: s.Cluster.APIVIPs,
		KeptOut: earlier.KeptOut, IngressCA: earlier.IngressCA, ConsoleURL: earlier.ConsoleURL, IsConfigured: earlier.IsConfigured,
		ClusterID: earlier.ClusterID,
	}
}

// DiskHints returns the hints of the hosts that have any, by their first MAC. It is never nil.
func (s Spec) DiskHints() map[string]config.RootDeviceHints {
	hints := map[string]config.RootDeviceHints{}
	for _, host := range s.Hosts {
		if host.RootDeviceHints != (config.RootDeviceHints{}) && len(host.NICs) > 0 {
			hints[string(host.NICs[0].MAC)] = host.RootDeviceHints
		}
	}
	return hints
}
