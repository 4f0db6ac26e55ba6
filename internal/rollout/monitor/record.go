package monitor

import (
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// reload takes up what `agent apply` has changed meanwhile. A directory that cannot be read, or
// that now describes another service than the one that is followed, changes nothing.
func (m *Install) reload() {
	state, err := assetdir.ReadState(m.Dir)
	if err != nil || state.Identity == nil || state.Identity.InfraEnvID != m.State.Identity.InfraEnvID {
		return
	}
	install, followed := state.Install, m.State.Install
	if install.RendezvousIP != followed.RendezvousIP || install.Version != followed.Version {
		return
	}
	if install.DiskHints == nil {
		install.DiskHints, install.APIVIPs = followed.DiskHints, followed.APIVIPs
	}
	m.State.Install = install
}

// completeFromFiles adds the hints and VIPs to a state that was written without them, if the files still load.
func completeFromFiles(dir string, state *assetdir.State) {
	if state.Install.DiskHints != nil {
		return
	}
	inputs := site.Load(site.Dir(dir), state.Generated)
	if inputs.Validate(state.Install.Version).HasErrors() {
		return
	}
	if spec, err := inputs.Spec(); err == nil && spec.Cluster.Domain() == state.Identity.Cluster {
		state.Install.DiskHints, state.Install.APIVIPs = spec.DiskHints(), spec.Cluster.APIVIPs
	}
}
