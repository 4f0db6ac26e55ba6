package upgrade

import (
	"cmp"
	"fmt"
)

// Progress is one look at an upgrade.
type Progress struct {
	Operators        int `json:"operators"`
	UpdatedOperators int `json:"updatedOperators"`
	// IsControlPlaneDone may be set while workers are still to come.
	IsControlPlaneDone bool           `json:"controlPlaneDone"`
	Pools              []PoolProgress `json:"pools"`
	// Nodes are those that are being updated.
	Nodes    []NodeProgress `json:"nodes,omitempty"`
	Problems []string       `json:"problems,omitempty"`
}

// PoolProgress is that of a MachineConfigPool.
type PoolProgress struct {
	Name         string `json:"name"`
	Nodes        int    `json:"nodes"`
	UpdatedNodes int    `json:"updatedNodes"`
	IsPaused     bool   `json:"paused,omitempty"`
	IsDone       bool   `json:"done"`
}

// NodeProgress is that of a Node.
type NodeProgress struct {
	Name     string `json:"name"`
	Activity string `json:"activity"`
	Reason   string `json:"reason,omitempty"`
}

// The activities of a node.
const (
	draining = "draining"
	updating = "updating"
	notReady = "not Ready"
	degraded = "degraded"
)

// Lines has one for the operators, each pool with nodes, and each busy node.
func (p Progress) Lines() []string {
	lines := []string{fmt.Sprintf("Operators: %d of %d upgraded", p.UpdatedOperators, p.Operators)}
	for _, each := range p.Pools {
		line := fmt.Sprintf("Pool %s: %d of %d nodes upgraded", each.Name, each.UpdatedNodes, each.Nodes)
		if each.IsPaused && !each.IsDone {
			line += ", paused"
		}
		if each.Nodes > 0 {
			lines = append(lines, line)
		}
	}
	if p.IsControlPlaneDone {
		lines = append(lines, "Control plane: upgraded")
	}
	for _, each := range p.Nodes {
		lines = append(lines, "Node "+each.Name+": "+each.Activity)
	}
	return lines
}

// isDone does not wait for a paused pool, which would never finish.
func (p Progress) isDone() bool {
	for _, each := range p.Pools {
		if !each.IsDone && !each.IsPaused {
			return false
		}
	}
	return p.IsControlPlaneDone
}

func progressOf(s snapshot, target string) Progress {
	p := Progress{Operators: len(s.operators), IsControlPlaneDone: s.isComplete() && s.Status.Desired.Version == target}
	if s.Status.Conditions.Is("Failing") {
		failure := s.Status.Conditions.Find("Failing").Message
		p.Problems = append(p.Problems, withMessage("The cluster reports a failure, which may pass", failure))
	}
	for _, each := range s.operators {
		if each.isAt(target) {
			p.UpdatedOperators++
		}
		// Until then they come and go with every restart, and the cluster's own condition names those that matter.
		if p.IsControlPlaneDone && each.trouble() != "" {
			p.Problems = append(p.Problems, "Operator "+each.Metadata.Name+" "+each.trouble())
		}
	}
	for _, each := range s.pools {
		counted := PoolProgress{
			Name: each.Metadata.Name, Nodes: each.Status.MachineCount, IsPaused: each.Spec.Paused, IsDone: each.isAt(target),
		}
		// The count is of the configuration that the status last saw.
		if counted.IsDone || each.wants == target && each.Status.ObservedGeneration >= each.Metadata.Generation {
			counted.UpdatedNodes = each.Status.UpdatedMachineCount
		}
		p.Pools = append(p.Pools, counted)
		if each.trouble() != "" && each.Status.DegradedMachineCount == 0 { // a node gives its own reason
			p.Problems = append(p.Problems, "Pool "+each.Metadata.Name+" "+each.trouble())
		}
	}
	for _, each := range s.nodes {
		busy := activityOf(each)
		if busy.Activity != "" {
			p.Nodes = append(p.Nodes, busy)
		}
		if busy.Activity == degraded {
			p.Problems = append(p.Problems, "Node "+busy.Name+" is stuck: "+busy.Reason)
		}
	}
	return p
}

func activityOf(n node) NodeProgress {
	busy := NodeProgress{Name: n.Metadata.Name}
	note := func(key string) string { return n.Metadata.Annotations[mco+key] }
	switch state := note("state"); {
	case state == "Degraded" || state == "Unreconcilable":
		busy.Activity, busy.Reason = degraded, cmp.Or(oneLine(note("reason")), "its state is "+state)
	case !n.Status.Conditions.Is("Ready"):
		busy.Activity, busy.Reason = notReady, oneLine(n.Status.Conditions.Find("Ready").Message)
	case note("desiredDrain") != note("lastAppliedDrain") && note("desiredDrain") == "drain-"+note("desiredConfig"):
		busy.Activity = draining
	case note("currentConfig") != note("desiredConfig"):
		busy.Activity = updating
	}
	return busy
}
