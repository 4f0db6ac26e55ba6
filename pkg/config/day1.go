package config

import (
	"cmp"
	"path"
	"strings"
)

// DiskEncryption encrypts the root file system of the installed nodes.
type DiskEncryption struct {
	// Mode is tpm2 or tang.
	Mode string `json:"mode" jsonschema:"enum=tpm2,enum=tang"`
	// Servers are for tang. Any one of them unlocks a disk.
	Servers []TangServer `json:"servers,omitempty"`
	// Roles limits the encryption. The default is every role.
	Roles []string `json:"roles,omitempty" jsonschema:"enum=master,enum=worker,enum=arbiter"`
}

// The modes of a DiskEncryption.
const (
	EncryptionTPM2 = "tpm2"
	EncryptionTang = "tang"
)

// TangServer is a server that a node asks for its key at every boot.
type TangServer struct {
	URL string `json:"url"`
	// Thumbprint is that of its signing key, as tang-show-keys prints it.
	Thumbprint string `json:"thumbprint"`
}

// NodeSettings is for the installed nodes of a role, for the one with a hostname, or without either for all.
type NodeSettings struct {
	Role            string            `json:"role,omitempty" jsonschema:"enum=master,enum=worker,enum=arbiter"`
	Hostname        string            `json:"hostname,omitempty"`
	KernelArguments []string          `json:"kernelArguments,omitempty"`
	Partitions      []Partition       `json:"partitions,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	// WipeDisks are cleared of earlier use just before a host is installed.
	WipeDisks []WipeDisk `json:"wipeDisks,omitempty"`
}

// WipeDisk names a local disk by one of its fields.
type WipeDisk struct {
	SerialNumber string `json:"serialNumber,omitempty"`
	WWN          string `json:"wwn,omitempty"`
}

// AppliesTo reports whether the settings are for a node. Either of its role and its name may be unknown.
func (n NodeSettings) AppliesTo(role, hostname string) bool {
	return (n.Role == "" || n.Role == role) && (n.Hostname == "" || strings.EqualFold(n.Hostname, hostname))
}

// Partition is made at a node's first boot.
type Partition struct {
	// MountPath is /var or below it. Without one, the partition gets no file system.
	MountPath string `json:"mountPath,omitempty"`
	// Label is the partition's name. By default it follows from MountPath, as in var-lib-containers.
	Label string `json:"label,omitempty"`
	// Device is empty for the disk that the node is installed on.
	Device string `json:"device,omitempty"`
	// StartMiB is by default the end of the one before it in the list. SizeMiB is 0 for the rest of the disk.
	StartMiB uint32 `json:"startMiB,omitempty"`
	SizeMiB  uint32 `json:"sizeMiB,omitempty"`
	// Format is xfs by default, with the option prjquota.
	Format       string   `json:"format,omitempty" jsonschema:"enum=xfs,enum=ext4"`
	MountOptions []string `json:"mountOptions,omitempty"`
}

// Operator is installed by the Operator Lifecycle Manager.
type Operator struct {
	// Name is that of its package.
	Name string `json:"name"`
	// Namespace has a default for the common operators.
	Namespace string `json:"namespace,omitempty"`
	// AllNamespaces is for an operator that must watch them all, and not only its own.
	AllNamespaces *bool `json:"allNamespaces,omitempty"`
	// Channel is by default the package's own. Source is the name of a CatalogSource in openshift-marketplace.
	Channel string `json:"channel,omitempty"`
	Source  string `json:"source,omitempty"`
}

// setNodeDefaults also takes the spellings of the service and of Kubernetes.
func (s *Settings) setNodeDefaults() {
	if encryption := s.DiskEncryption; encryption != nil {
		encryption.Mode = strings.Replace(strings.ToLower(encryption.Mode), "tpmv2", EncryptionTPM2, 1)
		for i := range encryption.Roles {
			encryption.Roles[i] = plainRole(encryption.Roles[i])
		}
	}
	for i := range s.Nodes {
		s.Nodes[i].Role = plainRole(s.Nodes[i].Role)
		ends := map[string]uint32{}
		for j := range s.Nodes[i].Partitions {
			p := &s.Nodes[i].Partitions[j]
			end, hasEarlier := ends[p.Device]
			if !hasEarlier && p.Device != "" {
				end = 1 // after the partition table
			}
			p.StartMiB = cmp.Or(p.StartMiB, end)
			ends[p.Device] = p.StartMiB + p.SizeMiB
			p.setDefaults()
		}
	}
}

func plainRole(role string) string {
	switch plain := strings.TrimSuffix(strings.ToLower(role), "s"); plain {
	case "control-plane", "controlplane":
		return RoleMaster
	case RoleMaster, RoleWorker, RoleArbiter:
		return plain
	}
	return role
}

func (p *Partition) setDefaults() {
	if p.MountPath == "" {
		return
	}
	p.MountPath = path.Clean(p.MountPath)
	p.Label = cmp.Or(p.Label, strings.ReplaceAll(strings.TrimPrefix(p.MountPath, "/"), "/", "-"))
	p.Format = cmp.Or(strings.ToLower(p.Format), "xfs")
	// Without it, Kubernetes cannot limit what a container writes.
	if p.MountOptions == nil && p.Format == "xfs" {
		p.MountOptions = []string{"prjquota"}
	}
}
