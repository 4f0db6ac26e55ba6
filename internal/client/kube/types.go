package kube

import (
	"slices"
	"time"
)

// Metadata names an object.
type Metadata struct {
	Name, UID, ResourceVersion string
	Labels                     map[string]string
	ManagedFields              []struct{ Manager string }
}

// IsApplied reports whether Apply owns any of the object's fields.
func (m Metadata) IsApplied() bool {
	return slices.ContainsFunc(m.ManagedFields, func(fields struct{ Manager string }) bool { return fields.Manager == FieldManager })
}

// Condition is one fact in an object's status.
type Condition struct {
	Type, Status, Message string
	LastTransitionTime    time.Time
}

// Conditions is an object's list of them.
type Conditions []Condition

// Find returns the condition of a type, or the zero one.
func (cs Conditions) Find(kind string) Condition {
	for _, c := range cs {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}

// Is reports whether a condition is true.
func (cs Conditions) Is(kind string) bool { return cs.Find(kind).Status == "True" }

// ConfigMap holds text by key.
type ConfigMap struct{ Data map[string]string }

// ClusterVersion is the cluster's release.
type ClusterVersion struct {
	Spec   struct{ ClusterID string }
	Status struct {
		Conditions   Conditions
		Desired      struct{ Version, Image string }
		History      []struct{ Version, Image string }
		Capabilities struct{ EnabledCapabilities []string }
	}
}

// ClusterOperator is one part of a cluster.
type ClusterOperator struct {
	Metadata Metadata
	Status   struct{ Conditions Conditions }
}

// Node is a host that has joined.
type Node struct {
	Metadata Metadata
	Status   struct {
		Conditions Conditions
		Addresses  []struct{ Type, Address string }
		NodeInfo   struct{ Architecture, SystemUUID string }
	}
}

// Role returns master, arbiter or worker.
func (n Node) Role() string {
	for _, role := range [][2]string{{"master", "master"}, {"control-plane", "master"}, {"arbiter", "arbiter"}} {
		if _, has := n.Metadata.Labels["node-role.kubernetes.io/"+role[0]]; has {
			return role[1]
		}
	}
	return "worker"
}

// IPs returns the node's addresses, without its names.
func (n Node) IPs() []string {
	var ips []string
	for _, address := range n.Status.Addresses {
		if address.Type == "InternalIP" || address.Type == "ExternalIP" {
			ips = append(ips, address.Address)
		}
	}
	return ips
}
