package kubetest

import (
	"encoding/base64"
	"path"
	"strings"

	"github.com/bareboot/bareboot/internal/testutil/testca"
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

// Conditions returns conditions given as "Type=Status" or "Type=Status=message". All last changed long ago.
func Conditions(facts ...string) []Object {
	var conditions []Object
	for _, fact := range facts {
		parts := append(strings.SplitN(fact, "=", 3), "")
		conditions = append(conditions, Object{
			"type": parts[0], "status": parts[1], "message": parts[2], "lastTransitionTime": "2026-01-01T00:00:00Z",
		})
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
			"spec":   Object{"host": console},
			"status": Object{"ingress": []Object{{"host": console, "conditions": Conditions("Admitted=True")}}},
		}),
		Operator("console", "Available=True", "Progressing=False"),
		ClusterVersion("Available=True", "Progressing=False", "Failing=False"),
	}
}

// ClusterID is that of a cluster of Running.
const ClusterID = "4c1b7a5e-7d0e-4b53-9a54-0d2f6c1e8a90"

// Running returns the objects that adding a node reads, for a cluster on platform None.
func Running(domain, version, releaseImage, pullSecret string) []Object {
	const api = "config.openshift.io/v1"
	release := Object{"version": version, "image": releaseImage}
	ca := "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString([]byte(testca.New().PEM()))
	userData := `{"ignition": {"config": {"merge": [{"source": "https://api-int.` + domain + `:22623/config/worker"}]},
		"security": {"tls": {"certificateAuthorities": [{"source": "` + ca + `"}]}}}}`
	return []Object{
		New(api, "ClusterVersion", "version", Object{
			"spec":   Object{"clusterID": ClusterID},
			"status": Object{"desired": release, "history": []Object{release}},
		}),
		New(api, "Infrastructure", "cluster", Object{
			"spec":   Object{"platformSpec": Object{"type": "None"}},
			"status": Object{"apiServerURL": "https://api." + domain + ":6443"},
		}),
		New(api, "Proxy", "cluster", Object{"spec": Object{}}),
		New("v1", "Secret", "openshift-config/pull-secret", Object{"stringData": Object{".dockerconfigjson": pullSecret}}),
		New("v1", "Secret", "openshift-machine-api/worker-user-data-managed", Object{"stringData": Object{"userData": userData}}),
		Node("master-0", "master", "192.168.111.20"),
	}
}
