package config

import "encoding/json"

// Nutanix is the platform for virtual machines on Nutanix AHV.
type Nutanix struct {
	PrismCentral         PrismCentral   `json:"prismCentral"`
	PrismElements        []PrismElement `json:"prismElements"`
	ClusterOSImage       string         `json:"clusterOSImage,omitempty"`
	PreloadedOSImageName string         `json:"preloadedOSImageName,omitempty"`

	DeprecatedAPIVIP     string   `json:"apiVIP,omitempty"`
	APIVIPs              []string `json:"apiVIPs,omitempty"`
	DeprecatedIngressVIP string   `json:"ingressVIP,omitempty"`
	IngressVIPs          []string `json:"ingressVIPs,omitempty"`

	DefaultMachinePlatform json.RawMessage        `json:"defaultMachinePlatform,omitempty"`
	SubnetUUIDs            []string               `json:"subnetUUIDs"`
	LoadBalancer           *LoadBalancer          `json:"loadBalancer,omitempty"`
	DNSRecordsType         string                 `json:"dnsRecordsType,omitempty"`
	FailureDomains         []NutanixFailureDomain `json:"failureDomains,omitempty"`
	PrismAPICallTimeout    *int                   `json:"prismAPICallTimeout,omitempty"`
}

// PrismCentral is the Nutanix management server and an account on it.
type PrismCentral struct {
	Endpoint PrismEndpoint `json:"endpoint"`
	Username string        `json:"username"`
	Password Secret        `json:"password"`
}

// PrismElement is a Nutanix cluster.
type PrismElement struct {
	UUID     string        `json:"uuid"`
	Endpoint PrismEndpoint `json:"endpoint"`
	Name     string        `json:"name,omitempty"`
}

// PrismEndpoint is where a Prism API listens.
type PrismEndpoint struct {
	Address string `json:"address"`
	Port    int32  `json:"port"`
}

// NutanixFailureDomain is a Prism Element with its subnets and storage.
type NutanixFailureDomain struct {
	Name              string                   `json:"name"`
	PrismElement      PrismElement             `json:"prismElement"`
	SubnetUUIDs       []string                 `json:"subnetUUIDs"`
	StorageContainers []NutanixStorageResource `json:"storageContainers,omitempty"`
	DataSourceImages  []NutanixStorageResource `json:"dataSourceImages,omitempty"`
}

// NutanixStorageResource names a storage container or an image.
type NutanixStorageResource struct {
	ReferenceName string `json:"referenceName,omitempty"`
	UUID          string `json:"uuid"`
	Name          string `json:"name,omitempty"`
}
