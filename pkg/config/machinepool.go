package config

import "encoding/json"

// The roles of hosts, which are also the names of the machine pools.
const (
	RoleMaster  = "master"
	RoleArbiter = "arbiter"
	RoleWorker  = "worker"
)

// MachinePool is a group of nodes with one role.
type MachinePool struct {
	Name string `json:"name"`
	// Replicas is never nil after Load.
	Replicas *int64 `json:"replicas,omitempty"`
	// Platform holds settings for creating machines, by platform name. They
	// have no effect on servers that exist already.
	Platform       map[string]json.RawMessage `json:"platform"`
	Hyperthreading string                     `json:"hyperthreading,omitempty"`
	Architecture   string                     `json:"architecture,omitempty"`
	Fencing        *Fencing                   `json:"fencing,omitempty"`
	DiskSetup      []Disk                     `json:"diskSetup,omitempty"`
	Management     string                     `json:"management,omitempty"`
}

// Count returns the number of replicas, which is 0 for a nil pool.
func (p *MachinePool) Count() int {
	if p == nil || p.Replicas == nil {
		return 0
	}
	return int(*p.Replicas)
}

// Fencing lets each of two control-plane nodes power off the other.
type Fencing struct {
	Credentials []FencingCredential `json:"credentials,omitempty"`
}

// FencingCredential reaches the BMC of the host with that name or MAC.
type FencingCredential struct {
	HostName                string `json:"hostName,omitempty"`
	MACAddress              string `json:"macAddress,omitempty"`
	Username                string `json:"username"`
	Password                Secret `json:"password"`
	Address                 string `json:"address"`
	CertificateVerification string `json:"certificateVerification,omitempty"`
}

// Disk gives an extra disk a use: etcd, swap or user-defined.
type Disk struct {
	Type        string           `json:"type,omitempty"`
	UserDefined *UserDefinedDisk `json:"userDefined,omitempty"`
	Etcd        *DiskReference   `json:"etcd,omitempty"`
	Swap        *DiskReference   `json:"swap,omitempty"`
}

// DiskReference names a disk as the platform does.
type DiskReference struct {
	PlatformDiskID string `json:"platformDiskID,omitempty"`
}

// UserDefinedDisk is a disk to mount at a path.
type UserDefinedDisk struct {
	PlatformDiskID string `json:"platformDiskID,omitempty"`
	MountPath      string `json:"mountPath,omitempty"`
}
