package preflight

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// checkTPM returns nothing for a host that needs none.
func (c *checker) checkTPM(client *redfish.Client, host site.Host) []status.Check {
	about := subject{workflow.CheckBMCTPM, host.Label()}
	roles := c.rolesOf(host)
	encrypted := slices.DeleteFunc(slices.Clone(roles), func(role string) bool { return !c.needsTPM(role) })
	if len(encrypted) == 0 {
		return nil
	}
	modules, isReported := client.TPMs()
	problem := "it has no TPM"
	for _, module := range modules {
		isEnabled := module.State == "Enabled" || module.State == ""
		switch {
		case isEnabled && module.InterfaceType == "TPM2_0":
			return about.passed("it has a TPM 2.0 to encrypt its disk with")
		case module.State == "Absent":
		case module.State == "Disabled":
			problem = "its TPM is disabled or missing"
		case isEnabled && module.InterfaceType != "":
			problem = "its trusted module is a " + module.InterfaceType
		default:
			isReported = false
		}
	}
	const remedy = "enable a TPM 2.0 in the server's firmware, or encrypt with Tang"
	switch {
	case !isReported:
		return about.notChecked("the BMC does not show whether there is a TPM 2.0, which the disk's encryption needs",
			"look in the server's firmware settings")
	case len(encrypted) < len(roles):
		return about.warning(problem+", and needs a TPM 2.0 to encrypt its disk if it is made a "+strings.Join(encrypted, " or "),
			"give it a role, or "+remedy)
	}
	return about.failed(problem+", and needs a TPM 2.0 to encrypt its disk", remedy)
}

func (c *checker) needsTPM(role string) bool {
	if encryption := c.Settings.DiskEncryption; encryption != nil {
		if encryption.Mode == config.EncryptionTPM2 && encryption.Covers(role) {
			return true
		}
	} else if set := c.Install.Manifests; set != nil && set.AgentClusterInstall != nil {
		encryption := set.AgentClusterInstall.Spec.DiskEncryption
		isEnabled := encryption.EnableOn == "all" || slices.Contains(strings.Split(encryption.EnableOn, ","), role+"s")
		if isEnabled && encryption.Mode != "tang" {
			return true
		}
	}
	for _, file := range c.Install.ExtraManifests {
		if bindsToTPM(file.Data, role) {
			return true
		}
	}
	return false
}

// bindsToTPM reports whether a file has a MachineConfig that encrypts a role's disk with the TPM.
func bindsToTPM(manifests []byte, role string) bool {
	for decoder := yaml.NewDecoder(bytes.NewReader(manifests)); ; {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return false
		}
		var manifest struct {
			Kind     string
			Metadata struct{ Labels map[string]string }
			Spec     struct {
				Config struct {
					Storage struct {
						LUKS []struct{ Clevis struct{ TPM2 bool } }
					}
				}
			}
		}
		_ = document.Decode(&manifest) // another kind has other fields
		if manifest.Kind != "MachineConfig" || manifest.Metadata.Labels["machineconfiguration.openshift.io/role"] != role {
			continue
		}
		for _, device := range manifest.Spec.Config.Storage.LUKS {
			if device.Clevis.TPM2 {
				return true
			}
		}
	}
}
