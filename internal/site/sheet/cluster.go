package sheet

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// clusterOf returns a row's cluster, with the values that the row adds to it.
func (s *Sheet) clusterOf(line int, r row) *Cluster {
	name := strings.ToLower(r.one(ClusterName).text)
	if name == "" || r.one(ClusterName).saysNone() {
		name, s.unnamed = "", append(s.unnamed, line)
	}
	cluster := s.byName[name]
	if cluster == nil {
		cluster = &Cluster{Name: name, Lines: map[Column]int{}}
		s.byName[name] = cluster
		s.Clusters = append(s.Clusters, cluster)
	}
	if name != "" || !s.NamesClusters() {
		cluster.readShared(r)
	}
	return cluster
}

var dnsName = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)*[a-z0-9-]*[a-z][a-z0-9-]*\.?$`)

// readShared takes the values that a cluster has once. Any of its rows may state them, and those that do must agree.
func (c *Cluster) readShared(r row) {
	if domain := r.one(Domain); domain.text != "" && !domain.saysNone() {
		name := strings.Trim(strings.ToLower(domain.text), ".")
		if !dnsName.MatchString(name) {
			domain.fail("invalid domain", "write it as in example.com")
		} else if c.isFirst(domain, name == c.Domain) {
			c.Domain = name
		}
	}
	if vips := onePerFamily(r[APIVIP]); vips != nil && c.isFirst(r.one(APIVIP), slices.Equal(vips, c.APIVIPs)) {
		c.APIVIPs = vips
	}
	if vips := onePerFamily(r[IngressVIP]); vips != nil && c.isFirst(r.one(IngressVIP), slices.Equal(vips, c.IngressVIPs)) {
		c.IngressVIPs = vips
	}
	if found := onePerFamily(r[RendezvousIP]); found != nil && c.isFirst(r.one(RendezvousIP), found[0] == c.RendezvousIP) {
		c.RendezvousIP = found[0]
	}
	for _, each := range r[NTP] {
		c.readNTP(each)
	}
}

// isFirst reports whether no earlier row has stated a value, and fails a cell that differs from that row's.
func (c *Cluster) isFirst(at cell, isSame bool) bool {
	first, isStated := c.Lines[at.column]
	if !isStated {
		c.Lines[at.column] = at.line
	} else if !isSame {
		at.fail(fmt.Sprintf("the value differs from that on line %d, and a cluster has only one", first),
			"correct one of them; rows of several clusters need a cluster column")
	}
	return !isStated
}

// onePerFamily returns IPv4 first.
func onePerFamily(cells []cell) (found []netip.Addr) {
	for _, each := range cells {
		for _, address := range each.addresses() {
			if slices.ContainsFunc(found, func(other netip.Addr) bool { return other.Is4() == address.Is4() }) {
				each.fail("there are two addresses in one IP family", "keep one")
				return nil
			}
			found = append(found, address)
		}
	}
	slices.SortFunc(found, netip.Addr.Compare)
	return found
}

// readNTP adds to the cluster's list, which all its hosts get.
func (c *Cluster) readNTP(at cell) {
	const maxSources = 32
	for _, source := range at.items() {
		source = strings.ToLower(source)
		if _, err := netip.ParseAddr(source); err != nil && !dnsName.MatchString(source) {
			at.fail("invalid time server", "write its name or IP address, in a column formatted as text")
			return
		}
		if c.NTPSources = appendNew(c.NTPSources, source); len(c.NTPSources) > maxSources {
			c.NTPSources = c.NTPSources[:maxSources]
			at.fail(fmt.Sprintf("the cluster has more than %d time servers", maxSources), "check that dragging did not count them up")
			return
		}
		c.isFirst(at, true)
	}
}
