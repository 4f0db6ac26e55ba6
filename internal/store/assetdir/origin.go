package assetdir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/bareboot/bareboot/internal/util/hint"
)

const (
	// OriginFile holds the Origin.
	OriginFile = Folder + "/init.json"

	originFormat = 1
)

// Origin is what `init` made a directory from, so that it can update it. It holds no secret.
type Origin struct {
	Format  int     `json:"format"`
	Answers Answers `json:"answers"`
	// HasClusters is set if the directory holds one for each cluster.
	HasClusters bool `json:"clusters,omitempty"`
	// Written has the SHA-256 of each file as it was last written, by its name.
	Written map[string]string `json:"written"`
	// Inventories has what the BMCs reported, by the BMC's address and the MACs of its row.
	Inventories map[string]Inventory `json:"inventories,omitempty"`
}

// Answers are the options of `init`. Paths are absolute, except that of a sheet in the directory.
type Answers struct {
	Sheet     string `json:"sheet,omitempty"`
	Worksheet string `json:"worksheet,omitempty"`
	NodeIP    string `json:"nodeIP,omitempty"`
	NodeMAC   string `json:"nodeMAC,omitempty"`

	Name         string   `json:"name,omitempty"`
	Domain       string   `json:"domain,omitempty"`
	Platform     string   `json:"platform,omitempty"`
	APIVIPs      []string `json:"apiVIPs,omitempty"`
	IngressVIPs  []string `json:"ingressVIPs,omitempty"`
	RendezvousIP string   `json:"rendezvousIP,omitempty"`
	NTPSources   []string `json:"ntpSources,omitempty"`

	Gateway      string   `json:"gateway,omitempty"`
	DNS          []string `json:"dns,omitempty"`
	PrefixLength int      `json:"prefixLength,omitempty"`
	VLAN         int      `json:"vlan,omitempty"`
	MTU          int      `json:"mtu,omitempty"`
	Bond         string   `json:"bond,omitempty"`
	Ports        []string `json:"ports,omitempty"`

	BMCCAFile string `json:"bmcCAFile,omitempty"`
	Insecure  bool   `json:"insecure,omitempty"`
	LegacyTLS bool   `json:"legacyTLS,omitempty"`

	Bundle     string   `json:"bundle,omitempty"`
	SiteServer string   `json:"siteServer,omitempty"`
	Mirrors    []string `json:"mirrors,omitempty"`
	// SSHKey and TrustBundle are the content of their files.
	SSHKey      string `json:"sshKey,omitempty"`
	TrustBundle string `json:"trustBundle,omitempty"`
}

// Inventory is what a BMC reports of its server.
type Inventory struct {
	// Address has the vendor's driver and the system's path.
	Address string `json:"address"`
	// Ports is read only for a row without MACs.
	Ports []Port `json:"ports,omitempty"`
	Disks []Disk `json:"disks,omitempty"`
}

// Port is a network port of a server.
type Port struct {
	ID      string `json:"id"`
	MAC     string `json:"mac"`
	HasLink bool   `json:"link,omitempty"`
}

// Disk is a drive or a RAID volume.
type Disk struct {
	Description string `json:"description"`
	Bytes       int64  `json:"bytes"`
	Serial      string `json:"serial,omitempty"`
	WWN         string `json:"wwn,omitempty"`
	IsSpinning  bool   `json:"spinning,omitempty"`
}

// WriteOrigin stages OriginFile.
func (d *Dir) WriteOrigin(origin Origin) error {
	origin.Format = originFormat
	text, err := json.MarshalIndent(origin, "", "  ")
	if err != nil {
		return err
	}
	return d.Write(OriginFile, text, Secret)
}

// ReadOrigin returns the zero Origin for a directory that `init` has not written. It first completes an interrupted commit.
func ReadOrigin(dir string) (origin Origin, err error) {
	if _, err := ReadState(dir); err != nil {
		return Origin{}, err
	}
	path := Path(dir, OriginFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Origin{}, nil
	}
	if err != nil {
		return Origin{}, hint.Wrap(err, "run as the user who wrote this directory")
	}
	err = json.Unmarshal(text, &origin)
	switch {
	case origin.Format > originFormat:
		return Origin{}, hint.Errorf("%s has format %d, which a newer bareboot wrote", path, origin.Format).WithHint("use that version")
	case err != nil || origin.Format != originFormat:
		return Origin{}, hint.Errorf("%s is damaged", path).WithHint("restore it, or remove it and give all options again")
	}
	return origin, nil
}
