package site

import (
	"context"
	"net/netip"
	"path"
	"slices"
	"strconv"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/pkg/config"
)

// ControlPlane is what the API shows of a running cluster's masters and their etcd.
type ControlPlane struct {
	// Topology is as in HighlyAvailable, SingleReplica or DualReplica.
	Topology string
	// Installed counts the masters of the install. It is 0 if the cluster no longer knows.
	Installed int
	// Members has the address of each voting member of etcd, by its id. The operator may be slow to update it.
	// It is empty if they are not known.
	Members map[string]netip.Addr
	// Etcd has the conditions of its operator.
	Etcd kube.Conditions
	// Machines are the masters'.
	Machines []Machine
	// StaleSecrets are those of etcd that exist for the name of the host to add.
	StaleSecrets []string
}

// Machine is one of the machine API.
type Machine struct {
	// Node and BareMetalHost may be empty.
	Name, Node, BareMetalHost string
	IsRunning                 bool
}

// The namespaces of a ControlPlane's objects.
const (
	EtcdNamespace    = "openshift-etcd"
	MachineNamespace = "openshift-machine-api"
)

// EtcdSecrets returns the names of a master's certificates.
func EtcdSecrets(node string) []string {
	return []string{"etcd-peer-" + node, "etcd-serving-" + node, "etcd-serving-metrics-" + node}
}

// JoiningRole returns the role of the hosts to add. A master comes alone.
func (s Spec) JoiningRole() string {
	if slices.ContainsFunc(s.Hosts, func(host Host) bool { return host.Role == config.RoleMaster }) {
		return config.RoleMaster
	}
	return config.RoleWorker
}

func (r *clusterReader) readControlPlane(ctx context.Context) error {
	if r.role() != config.RoleMaster {
		return nil
	}
	plane := &ControlPlane{Topology: r.topology}
	r.running.ControlPlane = plane
	var kept, endpoints kube.ConfigMap
	var etcd struct {
		Status struct{ Conditions kube.Conditions }
	}
	if err := r.optional(ctx, kube.ConfigMaps("kube-system"), "cluster-config-v1", &kept); err != nil {
		return err
	}
	if err := r.optional(ctx, kube.ConfigMaps(EtcdNamespace), "etcd-endpoints", &endpoints); err != nil {
		return err
	}
	if err := r.optional(ctx, kube.Resource{Group: "operator.openshift.io", Version: "v1", Plural: "etcds"}, "cluster", &etcd); err != nil {
		return err
	}
	var install struct{ ControlPlane struct{ Replicas int } }
	_ = yaml.Unmarshal([]byte(kept.Data["install-config"]), &install) // the topology tells the usual number
	plane.Installed, plane.Etcd = install.ControlPlane.Replicas, etcd.Status.Conditions
	plane.Members = etcdMembers(endpoints, r.running.Nodes)
	if name := r.spec.Hosts[0].Name; name != "" {
		for _, secret := range EtcdSecrets(name) {
			_, exists, err := r.client.Annotations(ctx, secretsIn(EtcdNamespace), secret) // which leaves the key on the server
			if err != nil {
				return r.client.ReadError(secretsIn(EtcdNamespace), secret, err)
			}
			if exists {
				plane.StaleSecrets = append(plane.StaleSecrets, secret)
			}
		}
	}
	return r.readMachines(ctx)
}

// etcdMembers returns none if the keys are no member ids: from 4.21, an operator that cannot reach etcd lists the Nodes there.
func etcdMembers(endpoints kube.ConfigMap, nodes []kube.Node) map[string]netip.Addr {
	members := map[string]netip.Addr{}
	for key, text := range endpoints.Data {
		isNode := slices.ContainsFunc(nodes, func(node kube.Node) bool { return node.Metadata.Name == key })
		if _, err := strconv.ParseUint(key, 16, 64); err != nil || isNode {
			return nil
		}
		if address, err := netip.ParseAddr(text); err == nil {
			members[key] = address.Unmap()
		}
	}
	return members
}

func (r *clusterReader) readMachines(ctx context.Context) error {
	resource := kube.Resource{Group: "machine.openshift.io", Version: "v1beta1", Plural: "machines", Namespace: MachineNamespace}
	var machines []struct {
		Metadata struct {
			Name                string
			Labels, Annotations map[string]string
		}
		Status struct {
			Phase   string
			NodeRef reference
		}
	}
	err := r.client.List(ctx, resource, &machines)
	for _, each := range machines {
		if each.Metadata.Labels["machine.openshift.io/cluster-api-machine-role"] != config.RoleMaster {
			continue
		}
		_, host := path.Split(each.Metadata.Annotations["metal3.io/BareMetalHost"])
		r.running.ControlPlane.Machines = append(r.running.ControlPlane.Machines, Machine{
			Name: each.Metadata.Name, Node: each.Status.NodeRef.Name, BareMetalHost: host, IsRunning: each.Status.Phase == "Running",
		})
	}
	return r.client.ReadError(resource, "", err)
}
