package preflight

import (
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

// operators returns those of operators.yaml, and the ones with needs of their own that they bring along.
func (c *checker) operators() (names []string) {
	if c.Install.Manifests == nil || !c.version.HasOperatorsManifest() {
		return nil
	}
	var entries []struct{ Name string }
	_ = yaml.Unmarshal(c.Install.Manifests.Operators, &entries) // the files' checks report one that cannot be read
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	if slices.Contains(names, "mtv") {
		names = append(names, "cnv")
	}
	if slices.Contains(names, "cnv") && c.Cluster.HostCounts.ControlPlane == 1 && c.Cluster.Architecture == "x86_64" {
		names = append(names, "lvm")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// operatorNeeds returns what the service adds to a role's minimum for an operator.
// It adds more for each GPU and each of ODF's disks, so this is the least.
func (c *checker) operatorNeeds(operator, role string) config.Hardware {
	counts := c.Cluster.HostCounts
	isSingle, isWorker := counts.ControlPlane == 1, role == config.RoleWorker
	needs := func(cores uint16, mib uint32) config.Hardware {
		return config.Hardware{CPUCores: cores, MemoryMiB: mib}
	}
	switch {
	case role == config.RoleArbiter:
	case operator == "cnv" && isSingle:
		return needs(6, 510)
	case operator == "cnv" && isWorker:
		return needs(2, 360)
	case operator == "cnv":
		return needs(4, 150)
	case operator == "mce" && isSingle:
		return needs(8, 32<<10)
	case operator == "mce":
		return needs(4, 16<<10)
	case operator == "mtv", operator == "osc":
		return needs(1, 1<<10)
	case operator == "lvm" && (isWorker || counts.Workers < 2):
		return needs(1, 100)
	case operator == "openshift-ai" && isWorker:
		return needs(8, 32<<10)
	case operator == "odf" && counts.Workers == 0 && counts.ControlPlane >= 3:
		return needs(8, 24<<10)
	case operator == "odf" && isWorker && counts.Workers >= 3:
		return needs(8, 19<<10)
	}
	return config.Hardware{}
}

// storageOperator returns one that needs a disk of its own on a host, or "".
func (c *checker) storageOperator(host site.Host) string {
	for _, operator := range c.operators() {
		spares := func(role string) bool { return c.operatorNeeds(operator, role) == config.Hardware{} }
		if (operator == "lvm" || operator == "odf") && !slices.ContainsFunc(c.rolesOf(host), spares) {
			return operator
		}
	}
	return ""
}
