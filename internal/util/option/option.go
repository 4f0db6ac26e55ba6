// Package option names the options that messages refer to. The library speaks of
// the fields that a Go program sets; the command line shows each as its flag.
package option

// Name is an option as a Go program knows it.
type Name string

// Is returns the option with a value, as in Options.SkipChecks=dns.
func (n Name) Is(value string) string { return string(n) + "=" + value }

// The fields of agent.Options.
const (
	Dir         Name = "Options.Dir"
	Release     Name = "Options.Release"
	BaseISO     Name = "Options.BaseISO"
	Bundle      Name = "Options.Bundle"
	AllowSource Name = "Options.AllowSource"
	NewIdentity Name = "Options.NewIdentity"
	SkipChecks  Name = "Options.SkipChecks"
)

// The fields of agent.BootOptions.
const (
	ImageURL       Name = "BootOptions.ImageURL"
	Listen         Name = "BootOptions.Listen"
	HTTPS          Name = "BootOptions.HTTPS"
	CertFile       Name = "BootOptions.CertFile"
	KeyFile        Name = "BootOptions.KeyFile"
	Allow          Name = "BootOptions.Allow"
	Minimal        Name = "BootOptions.Minimal"
	ConfirmedHosts Name = "BootOptions.ConfirmedHosts"
)

// The options of workflows that only the command line offers.
const (
	AnyImage      Name = "Eject.AnyImage"
	LoadBalancers Name = "SiteFiles.LoadBalancers"
	SSHKeys       Name = "Gather.Keys"
	Parallel      Name = "Fleet.Parallel"

	BundleArchitecture Name = "Bundle.Architecture"
	BundleImages       Name = "Bundle.Images"
	PullSecret         Name = "Bundle.PullSecret"
	RegistryCA         Name = "Bundle.CAFile"
	Mirrors            Name = "Bundle.Mirrors"
	SignatureKeys      Name = "Bundle.SignatureKeys"
	PrintUnit          Name = "SiteServe.PrintUnit"
	SignatureStores    Name = "Bundle.SignatureStores"

	Wipe         Name = "Removal.Wipe"
	KeepDisks    Name = "Removal.KeepDisks"
	SkipPowerOff Name = "Removal.SkipPowerOff"
	DryRun       Name = "Removal.IsDryRun"
	Timeout      Name = "Removal.Timeout"

	Kubeconfig  Name = "AddNodes.Kubeconfig"
	MACAddress  Name = "SingleNode.MACAddress"
	OutputName  Name = "AddNodes.OutputName"
	Approve     Name = "AddNodes.Approve"
	IPAddresses Name = "AddNodes.IPAddresses"

	Acknowledge Name = "Upgrade.Acknowledge"

	Sheet        Name = "Discover.Sheet"
	Gateway      Name = "Discover.Gateway"
	DNS          Name = "Discover.DNS"
	PrefixLength Name = "Discover.PrefixLength"
	VLAN         Name = "Discover.VLAN"
	Bond         Name = "Discover.Bond"
	Ports        Name = "Discover.Ports"
	RendezvousIP Name = "Discover.RendezvousIP"
	CAFile       Name = "Discover.CAFile"
	Insecure     Name = "Discover.Insecure"
	LegacyTLS    Name = "Discover.LegacyTLS"
	Force        Name = "Discover.Force"
	Worksheet    Name = "Discover.Worksheet"
	MTU          Name = "Discover.MTU"
	NTPSources   Name = "Discover.NTPSources"

	ClusterName  Name = "Init.Name"
	Domain       Name = "Init.Domain"
	APIVIPs      Name = "Init.APIVIPs"
	IngressVIPs  Name = "Init.IngressVIPs"
	Platform     Name = "Init.Platform"
	SSHKey       Name = "Init.SSHKey"
	NodeIP       Name = "Init.NodeIP"
	Rediscover   Name = "Init.Rediscover"
	SiteServer   Name = "Init.SiteServer"
	UpdateBooted Name = "Init.UpdateBooted"
)
