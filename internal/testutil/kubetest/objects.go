package kubetest

import (
	"path"
	"strings"
)

// New returns an object named "name" or "namespace/name".
func New(apiVersion, kind, name string, fields Object) Object {
	namespace, name := path.Split(name)
	metadata := Object{"name": name}
	if namespace != "" {
		metadata["namespace"] = path.Clean(namespace)
	}
	fields["apiVersion"], fields["kind"], fields["metadata"] = apiVersion, kind, metadata
	return fields
}

// Conditions returns those given as "Type=Status" or "Type=Status=message", all of long ago.
func Conditions(facts ...string) []Object {
	var conditions []Object
	for _, fact := range facts {
		parts := append(strings.SplitN(fact, "=", 3), "")
		conditions = append(conditions, Object{"type": parts[0], "status": parts[1], "message": parts[2], "lastTransitionTime": "2026-01-01T00:00:00Z"})
	}
	return conditions
}

// Bootstrapped returns the object that marks the end of the bootstrap.
func Bootstrapped() Object {
	return New("v1", "ConfigMap", "kube-system/bootstrap", Object{"data": Object{"status": "complete"}})
}

// ClusterVersion returns the cluster's version object.
func ClusterVersion(conditions ...string) Object {
	return New("config.openshift.io/v1", "ClusterVersion", "version", Object{"status": Object{"conditions": Conditions(conditions...)}})
}

// Operator returns a ClusterOperator.
func Operator(name string, conditions ...string) Object {
	return New("config.openshift.io/v1", "ClusterOperator", name, Object{"status": Object{"conditions": Conditions(conditions...)}})
}

// Node returns a Node that is ready.
func Node(name, role, address string) Object {
	node := New("v1", "Node", name, Object{"status": Object{
		"conditions": Conditions("Ready=True"), "nodeInfo": Object{"architecture": "amd64"},
		"addresses": []Object{{"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name}},
	}})
	node["metadata"].(Object)["labels"] = Object{"node-role.kubernetes.io/" + role: ""}
	return node
}

// Installed returns the objects by which an install is known to be complete.
func Installed(cluster, ingressCA string) []Object {
	console := "console-openshift-console.apps." + cluster
	return []Object{
		Bootstrapped(),
		New("v1", "ConfigMap", "openshift-config-managed/default-ingress-cert", Object{"data": Object{"ca-bundle.crt": ingressCA}}),
		New("route.openshift.io/v1", "Route", "openshift-console/console", Object{
			"spec": Object{"host": console}, "status": Object{"ingress": []Object{{"host": console, "conditions": Conditions("Admitted=True")}}},
		}),
		Operator("console", "Available=True", "Progressing=False"),
		ClusterVersion("Available=True", "Progressing=False", "Failing=False"),
	}
}
