// Package sheet reads the spreadsheet that lists a site's hosts, from CSV or .xlsx, as a person saved it.
// Its messages never quote a cell that might be a password.
package sheet

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/bareboot/bareboot/internal/format/xlsx"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	maxRows            = 20_000
	maxHostsOfACluster = 2000
	maxProblems        = 100
)

// Sheet is the hosts of a file, by cluster. It also collects the problems that later steps find in its rows.
type Sheet struct {
	Path string
	// Clusters are in the order of their first rows. Without a cluster column there is one, with no name.
	Clusters []*Cluster

	warnf   func(format string, args ...any)
	header  header
	byName  map[string]*Cluster
	unnamed []int
	// firstUse has the line on which each value that must be unique first appears.
	firstUse map[uniqueValue]int
	problems config.Diagnostics
}

// Cluster is the rows that have one name, and the values that they share.
type Cluster struct {
	Name, Domain         string
	APIVIPs, IngressVIPs []netip.Addr
	RendezvousIP         netip.Addr
	NTPSources           []string
	Hosts                []Host
	// Lines has the row that first states each of the shared values.
	Lines map[Column]int
}

// Host is one row.
type Host struct {
	Line           int
	Hostname, Role string
	BMC, Username  string
	Password       config.Secret
	PasswordEnv    string
	MACs           []string
	Disk           DiskHint
	Network

	// stated has the network's columns whose cells are not empty. They may say "none".
	stated map[Column]bool
}

// Network is a host's link and its addresses. A host without an address uses DHCP.
type Network struct {
	IPv4, IPv6 Address
	DNS        []netip.Addr
	VLAN, MTU  int
	// Bond is a bond's mode, or empty for none.
	Bond string
}

// Address is a host's place in one IP family. Any part may be zero.
type Address struct {
	IP           netip.Addr
	PrefixLength int
	Gateway      netip.Addr
}

// Subnet is not valid unless the address and its prefix length are known.
func (a Address) Subnet() netip.Prefix {
	if a.PrefixLength == 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(a.IP, a.PrefixLength).Masked()
}

// Static returns the families in which the host has an address, IPv4 first.
func (n *Network) Static() []*Address {
	return slices.DeleteFunc([]*Address{&n.IPv4, &n.IPv6}, func(a *Address) bool { return !a.IP.IsValid() })
}

// IsPlainDHCP reports whether the host needs no network settings.
func (n *Network) IsPlainDHCP() bool {
	return len(n.Static()) == 0 && n.Bond == "" && n.VLAN == 0 && n.MTU == 0
}

// FamilyOf returns IPv4 or IPv6, whichever an address belongs to.
func (n *Network) FamilyOf(address netip.Addr) *Address {
	if address.Is6() {
		return &n.IPv6
	}
	return &n.IPv4
}

// Read returns the hosts of a file, or every problem of its cells. The worksheet is needed only if a workbook has hosts on several.
func Read(path, worksheet string, warnf func(format string, args ...any)) (*Sheet, error) {
	return readWithout(path, worksheet, nil, warnf)
}

// readWithout leaves out the columns of ignored.
func readWithout(path, worksheet string, ignored []Column, warnf func(format string, args ...any)) (*Sheet, error) {
	s := &Sheet{Path: path, warnf: warnf, byName: map[string]*Cluster{}, firstUse: map[uniqueValue]int{}}
	table, err := readTable(path, worksheet)
	if err != nil {
		return nil, err
	}
	s.header = table.header
	s.checkHeader(table.headerLine)
	for i, each := range s.header {
		if slices.Contains(ignored, each.column) {
			s.header[i].column = ""
		}
	}
	// Under a header that is not understood, every row would only repeat that.
	if len(s.problems) == 0 {
		s.readRows(table)
	}
	if len(s.Clusters) == 0 && len(s.problems) == 0 {
		s.Fail(table.headerLine, "", "there is no host below the header", "add a row for each host")
	}
	if s.NamesClusters() {
		for _, line := range s.unnamed[:min(len(s.unnamed), maxProblems)] {
			s.Fail(line, s.Title(ClusterName), "the cell is empty, so the host's cluster is not known",
				"write the cluster's name in every row; a merged cell is saved to CSV only in its first row")
		}
	}
	return s, s.Err()
}

func (s *Sheet) readRows(table table) {
	count := 0
	for row, err := range table.rows {
		switch {
		case err != nil:
			s.Fail(row.Number, "", "a quote is out of place",
				"put the cell in quotes and double the quotes inside it, as a spreadsheet does")
			return
		case isBlank(row.Cells) || s.header.isComment(row.Cells) || s.header.isRepeatedBy(row.Cells):
		case len(s.problems) >= maxProblems:
			s.Fail(row.Number, "", "the rest of the file was not read", "correct the rows above first")
			return
		case count == maxRows:
			s.Fail(row.Number, "", fmt.Sprintf("there are more than %d hosts", maxRows), "split the file")
			return
		case row.IsHidden:
			s.Fail(row.Number, "", "the row is hidden, so it is not known whether its server is meant", "show the row, or delete it")
		case table.isCSV && len(row.Cells) > len(s.header) && !isBlank(row.Cells[len(s.header):]):
			s.Fail(row.Number, "", "the row has more cells than the header", "put quotes around a cell that contains the separator")
		default:
			count++
			s.readRow(row)
		}
	}
}

func isBlank(cells []xlsx.Cell) bool {
	return !slices.ContainsFunc(cells, func(cell xlsx.Cell) bool { return trim(cell.Text) != "" || cell.IsUncalculated })
}

// NamesClusters reports whether the sheet has a cluster column that is filled in.
func (s *Sheet) NamesClusters() bool {
	return len(s.Clusters) > 1 || len(s.Clusters) == 1 && s.Clusters[0].Name != ""
}

// Fail adds an error in a cell, whose column has that title, to those that Err returns.
func (s *Sheet) Fail(line int, title, message, remedy string) {
	s.problems = append(s.problems, config.Diagnostic{
		Position: config.Position{File: s.Path, Line: line},
		Severity: config.SeverityError, Check: "hosts-csv", Field: title, Message: message, Remedy: remedy,
	})
}

// Err returns the problems so far as a *config.Error, or nil.
func (s *Sheet) Err() error {
	if len(s.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(s.problems, func(a, b config.Diagnostic) int { return cmp.Compare(a.Line, b.Line) })
	return &config.Error{Diagnostics: s.problems}
}
