package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A caller may build a Config by hand, or edit a loaded one. So its methods work on
// a copy that has what loading would have added, and never change the caller's value.

// hostLists records the lists of hosts as they were loaded, to tell which one a caller has edited.
type hostLists struct {
	chosen, listed []Host
	// bareMetal is the JSON of platform.baremetal.hosts, if chosen was converted from it.
	bareMetal []byte
}

func (c *Config) hostLists() hostLists {
	lists := hostLists{chosen: c.Hosts, listed: c.Agent.Hosts}
	if c.Nodes != nil {
		lists.listed = c.Nodes.Hosts
	} else if len(lists.listed) == 0 {
		lists.bareMetal, _ = json.Marshal(c.Install.bareMetalHosts()) // nil for invalid JSON, which also counts as an edit
	}
	return lists
}

func isSameSlice(a, b []Host) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// withHostsResolved returns a shallow copy that has an Agent, and normalized Hosts that follow any edit.
func (c *Config) withHostsResolved() *Config {
	view := *c
	view.Agent = cmp.Or(c.Agent, &AgentConfig{})
	view.written = map[field]field{}
	maps.Copy(view.written, c.written)
	now := view.hostLists()
	sourceChanged := !isSameSlice(now.listed, c.loaded.listed) || !bytes.Equal(now.bareMetal, c.loaded.bareMetal)
	if sourceChanged && isSameSlice(c.Hosts, c.loaded.chosen) && c.given == nil {
		view.Hosts = now.listed
		if len(now.listed) == 0 && c.Nodes == nil {
			view.Hosts = view.convertBareMetalHosts()
		}
	}
	view.Hosts = slices.Clone(view.Hosts)
	view.normalizeHosts(view.Hosts)
	return &view
}

// normalizeHosts also gives a path to each host that was not loaded, or is a copy of another.
func (c *Config) normalizeHosts(hosts []Host) {
	list := inAgent("hosts")
	if c.Nodes != nil {
		list = inNodes("hosts")
	}
	owners := map[field]int{}
	for i := range slices.Backward(hosts) {
		owners[hosts[i].at] = i + 1
	}
	for i := range hosts {
		host := &hosts[i]
		host.normalize()
		for n := i; host.at == (field{}) || owners[host.at] != i+1; n++ {
			host.at = list.index(n)
			owners[host.at] = cmp.Or(owners[host.at], i+1)
		}
	}
}

// resolved is withHostsResolved, with the conversions and defaults of Install too.
func (c *Config) resolved() *Config {
	view := c.withHostsResolved()
	if c.Install == nil {
		return view
	}
	view.Install = c.Install.clone()
	if c.documents[InstallConfigFile] == nil && c.given == nil && c.Nodes == nil {
		view.assigned = map[field]bool{}
		markAssigned(view.assigned, inInstall(""), reflect.ValueOf(c.Install))
		convert := loader{checker: checker{Config: view}}
		convert.convertInstallConfig()
		view.loading = slices.Concat(c.loading, convert.found)
	}
	view.Install.setDefaults()
	if c.given != nil && c.Install.Networking != nil {
		view.Install.Networking.MachineNetwork = c.Install.Networking.MachineNetwork // manifests have no default for it
	}
	return view
}

// markAssigned records each field that is not zero. In a value that has no file, those count as written.
func markAssigned(assigned map[field]bool, at field, value reflect.Value) {
	if value.IsZero() {
		return
	}
	assigned[at] = true
	value = reflect.Indirect(value)
	switch {
	case value.Kind() == reflect.Struct:
		for member, memberValue := range value.Fields() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			markAssigned(assigned, at.key(name), memberValue)
		}
	case value.Kind() == reflect.Map:
		for key := range value.Seq() {
			assigned[at.key(fmt.Sprint(key))] = true
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for i := range value.Len() {
			markAssigned(assigned, at.index(i), value.Index(i))
		}
	}
}

// clone copies every part that conversion or defaults write to.
func (ic InstallConfig) clone() *InstallConfig {
	ic.ImageDigestSources = slices.Clip(ic.ImageDigestSources)
	if ic.Networking != nil {
		ic.Networking = new(*ic.Networking)
		ic.Networking.ClusterNetwork = slices.Clone(ic.Networking.ClusterNetwork)
		ic.Networking.DeprecatedClusterNetworks = slices.Clone(ic.Networking.DeprecatedClusterNetworks)
	}
	ic.ControlPlane = ic.ControlPlane.clone()
	ic.Arbiter = ic.Arbiter.clone()
	ic.Compute = slices.Clone(ic.Compute)
	for i := range ic.Compute {
		ic.Compute[i] = *ic.Compute[i].clone()
	}
	p := &ic.Platform
	if p.BareMetal != nil {
		p.BareMetal = new(*p.BareMetal)
	}
	if p.VSphere != nil {
		p.VSphere = new(*p.VSphere)
		p.VSphere.FailureDomains = slices.Clone(p.VSphere.FailureDomains)
	}
	if p.Nutanix != nil {
		p.Nutanix = new(*p.Nutanix)
		p.Nutanix.APIVIPs = slices.Clone(p.Nutanix.APIVIPs)
		p.Nutanix.IngressVIPs = slices.Clone(p.Nutanix.IngressVIPs)
	}
	return &ic
}

func (p *MachinePool) clone() *MachinePool {
	if p == nil {
		return nil
	}
	pool := *p
	if pool.Fencing != nil {
		pool.Fencing = &Fencing{Credentials: slices.Clone(pool.Fencing.Credentials)}
	}
	return &pool
}
