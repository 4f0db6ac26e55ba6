package config

import (
	"encoding/json"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

// AgentConfig is agent-config.yaml.
type AgentConfig struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Metadata   Metadata `json:"metadata,omitzero"`

	AdditionalNTPSources []string `json:"additionalNTPSources,omitempty"`
	RendezvousIP         string   `json:"rendezvousIP,omitempty"`
	BootArtifactsBaseURL string   `json:"bootArtifactsBaseURL,omitempty"`
	Hosts                []Host   `json:"hosts,omitempty"`
	MinimalISO           bool     `json:"minimalISO,omitempty"`
}

// Host is one server, which is recognised by the MACs of its interfaces.
type Host struct {
	Hostname        string          `json:"hostname,omitempty"`
	Role            string          `json:"role,omitempty"`
	RootDeviceHints RootDeviceHints `json:"rootDeviceHints,omitzero"`
	Interfaces      []Interface     `json:"interfaces,omitempty"`
	// NetworkConfig is an NMState document as JSON, or nil for DHCP.
	NetworkConfig json.RawMessage `json:"networkConfig,omitempty"`
	BMC           BMC             `json:"bmc,omitzero"`

	// BootMACAddress is set on a host that comes from install-config.yaml.
	BootMACAddress string `json:"-"`

	at field
	// parsed keeps the problems that normalizing NetworkConfig hides. It is
	// valid while NetworkConfig equals parsedJSON, which is a private copy.
	parsed     *nmstate.State
	parsedJSON string
}

// Interface gives a NIC the name that NetworkConfig uses for it.
type Interface struct {
	Name       string `json:"name"`
	MACAddress string `json:"macAddress"`
}

// RootDeviceHints chooses the disk to install on. Every hint given must match.
type RootDeviceHints struct {
	DeviceName         string `json:"deviceName,omitempty"`
	HCTL               string `json:"hctl,omitempty"`
	Model              string `json:"model,omitempty"`
	Vendor             string `json:"vendor,omitempty"`
	SerialNumber       string `json:"serialNumber,omitempty"`
	MinSizeGigabytes   int    `json:"minSizeGigabytes,omitempty"`
	WWN                string `json:"wwn,omitempty"`
	WWNWithExtension   string `json:"wwnWithExtension,omitempty"`
	WWNVendorExtension string `json:"wwnVendorExtension,omitempty"`
	Rotational         *bool  `json:"rotational,omitempty"`
}

// BMC reaches the management controller of a server.
type BMC struct {
	Username                       string `json:"username"`
	Password                       Secret `json:"password"`
	Address                        string `json:"address"`
	DisableCertificateVerification bool   `json:"disableCertificateVerification"`
}
