package config

import "encoding/json"

// VSphere is the platform for virtual machines on VMware vSphere. Load turns
// the deprecated fields into one vCenter and one failure domain.
type VSphere struct {
	DeprecatedVCenter          string `json:"vCenter,omitempty"`
	DeprecatedUsername         string `json:"username,omitempty"`
	DeprecatedPassword         Secret `json:"password,omitempty"`
	DeprecatedDatacenter       string `json:"datacenter,omitempty"`
	DeprecatedDefaultDatastore string `json:"defaultDatastore,omitempty"`
	DeprecatedFolder           string `json:"folder,omitempty"`
	DeprecatedCluster          string `json:"cluster,omitempty"`
	DeprecatedResourcePool     string `json:"resourcePool,omitempty"`
	DeprecatedNetwork          string `json:"network,omitempty"`

	ClusterOSImage       string   `json:"clusterOSImage,omitempty"`
	DeprecatedAPIVIP     string   `json:"apiVIP,omitempty"`
	APIVIPs              []string `json:"apiVIPs,omitempty"`
	DeprecatedIngressVIP string   `json:"ingressVIP,omitempty"`
	IngressVIPs          []string `json:"ingressVIPs,omitempty"`

	DefaultMachinePlatform json.RawMessage        `json:"defaultMachinePlatform,omitempty"`
	DiskType               string                 `json:"diskType,omitempty"`
	VCenters               []VCenter              `json:"vcenters,omitempty"`
	FailureDomains         []VSphereFailureDomain `json:"failureDomains,omitempty"`
	NodeNetworking         *VSphereNodeNetworking `json:"nodeNetworking,omitempty"`
	LoadBalancer           *LoadBalancer          `json:"loadBalancer,omitempty"`
	DNSRecordsType         string                 `json:"dnsRecordsType,omitempty"`
	Hosts                  []VSphereHost          `json:"hosts,omitempty"`
}

// VCenter is a vCenter server and an account on it.
type VCenter struct {
	Server      string   `json:"server"`
	Port        int32    `json:"port,omitempty"`
	Username    string   `json:"user"`
	Password    Secret   `json:"password"`
	Datacenters []string `json:"datacenters"`
}

// VSphereFailureDomain places a region and zone in a vCenter.
type VSphereFailureDomain struct {
	Name       string          `json:"name"`
	Region     string          `json:"region"`
	Zone       string          `json:"zone"`
	Server     string          `json:"server"`
	Topology   VSphereTopology `json:"topology"`
	RegionType string          `json:"regionType,omitempty"`
	ZoneType   string          `json:"zoneType,omitempty"`
}

// VSphereTopology holds the inventory paths of a failure domain.
type VSphereTopology struct {
	Datacenter     string   `json:"datacenter"`
	ComputeCluster string   `json:"computeCluster"`
	Networks       []string `json:"networks,omitempty"`
	Datastore      string   `json:"datastore"`
	ResourcePool   string   `json:"resourcePool,omitempty"`
	Folder         string   `json:"folder,omitempty"`
	Template       string   `json:"template,omitempty"`
	TagIDs         []string `json:"tagIDs,omitempty"`
	HostGroup      string   `json:"hostGroup,omitempty"`
}

// VSphereNodeNetworking chooses the addresses that nodes report.
type VSphereNodeNetworking struct {
	External VSphereNodeNetwork `json:"external"`
	Internal VSphereNodeNetwork `json:"internal"`
}

// VSphereNodeNetwork selects addresses by subnet and port group.
type VSphereNodeNetwork struct {
	NetworkSubnetCIDR        []string `json:"networkSubnetCidr,omitempty"`
	Network                  string   `json:"network,omitempty"`
	ExcludeNetworkSubnetCIDR []string `json:"excludeNetworkSubnetCidr,omitempty"`
}

// VSphereHost gives a static address to a machine that an installer creates.
// bareboot creates none.
type VSphereHost struct {
	FailureDomain string                `json:"failureDomain"`
	NetworkDevice *VSphereNetworkDevice `json:"networkDevice"`
	Role          string                `json:"role"`
}

// VSphereNetworkDevice holds the addresses of a VSphereHost.
type VSphereNetworkDevice struct {
	Gateway     string   `json:"gateway,omitempty"`
	IPAddrs     []string `json:"ipAddrs"`
	Nameservers []string `json:"nameservers,omitempty"`
}
