package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

// operator is an entry of operators.yaml.
type operator struct {
	Name       string `json:"name"`
	Properties string `json:"properties"`
}

func inOperators(path string) field { return inManifest(ztp.OperatorsFile, path) }

// readOperators passes the file on as it is. The client reads its first document, and drops the keys that it does not know.
func (c *loader) readOperators(set *ztp.Set) {
	file := inOperators("").file
	if documents, _ := c.parse(file); len(documents) > 0 && c.read(file, &c.operators, SeverityWarning) {
		set.Operators, _ = c.text(file)
	}
}

// operatorLimits lists, for each limit of the service's, the operators that cannot run under it.
// An operator is also listed where one that it pulls in cannot run.
var operatorLimits = map[string]string{
	"arm64":   "lso odf ocs mtv nvidia-gpu amd-gpu openshift-ai authorino osc nmstate",
	"ppc64le": "lvm cnv mtv node-feature-discovery nvidia-gpu amd-gpu openshift-ai osc nmstate",
	"s390x":   "lvm cnv mtv node-feature-discovery nvidia-gpu amd-gpu openshift-ai osc nmstate",

	"platform nutanix":  "lvm cnv mce mtv nmstate osc",
	"platform vsphere":  "lvm cnv mtv osc",
	"platform external": "nmstate",
	"platform oci":      "odf ocs openshift-ai",

	"a single node": "odf ocs node-healthcheck self-node-remediation fence-agents-remediation node-maintenance kube-descheduler",
}

func (c *checker) checkOperators() {
	if c.given.Operators != nil && !c.release.HasOperatorsManifest() {
		c.advise(idNoEffect, inOperators(""), fmt.Sprintf("this has no effect: release %s does not read it", c.release),
			"use 4.19 or later")
		return
	}
	known := c.release.ServiceOperators()
	for i, entry := range c.operators {
		at := inOperators("").index(i).key("name")
		if !slices.Contains(known, entry.Name) {
			c.willFail(idServiceRefuses, at, c.unsupported(fmt.Sprintf("an operator named %q", entry.Name)),
				suggest.Remedy(entry.Name, known))
		} else if limit := c.operatorLimit(entry.Name); limit != "" {
			c.willFail(idServiceRefuses, at, c.unsupported(fmt.Sprintf("the operator %q with %s", entry.Name, limit)), "remove it")
		}
	}
}

// operatorLimit returns what keeps an operator out of this cluster, or "".
func (c *checker) operatorLimit(name string) string {
	ic := c.Install
	limits := []string{ic.ControlPlane.Architecture, "platform " + c.platformName()}
	if c.given.ExternalPlatformName() == "oci" {
		limits = append(limits, "platform oci")
	}
	if ic.ControlPlane.Count() == 1 {
		limits = append(limits, "a single node")
	}
	for _, limit := range limits {
		if slices.Contains(strings.Fields(operatorLimits[limit]), name) {
			return limit
		}
	}
	isODF := name == "odf" || name == "ocs"
	switch needsODF := isODF || name == "openshift-ai" && !c.release.HasOpenShiftAIWithoutODF(); {
	case needsODF && ic.ControlPlane.Count() == 1:
		return "a single node"
	case needsODF && slices.ContainsFunc(c.operators, func(other operator) bool { return other.Name == "lvm" }):
		return `"lvm"`
	case isODF && ic.Workers() > 0 && ic.Workers() < 3:
		return "one or two workers"
	}
	return ""
}
