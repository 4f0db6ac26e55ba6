package hub

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/config"
)

// The names that the hub's assisted-service imposes.
const (
	agentPrefix = "bmac.agent-install.openshift.io/"
)

func (k *kustomization) addHosts() error {
	servers := k.Servers()
	if unlisted := k.HostCount() - len(servers); unlisted > 0 {
		k.Logger.Warn(fmt.Sprintf("%d hosts are in no file, so they get no BareMetalHost; boot them from the InfraEnv's image by hand", unlisted))
	}
	for i, server := range servers {
		name := server.Hostname
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			name = fmt.Sprint(k.name, "-host-", i)
		}
		endpoint, err := redfish.NewEndpoint(server.Controller, k.Dir, k.Getenv)
		if server.Controller.Address == "" || errors.Is(err, bmcaddr.ErrNotRedfish) {
			k.Logger.Warn(name + " has no Redfish BMC, so it gets no BareMetalHost; add one to " + config.BMCFile + ", or boot it from the InfraEnv's image by hand")
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if server.Controller.CAFile+server.Controller.Fingerprint != "" {
			k.Logger.Warn(name + ": a BareMetalHost cannot name a CA or a fingerprint; make the hub trust that BMC")
		}
		if endpoint.Address.System == "" {
			k.Logger.Warn(name + ": the BMC's address has no system path, which Metal3 before v0.11 needs; write it as `discover` does, " +
				"as in redfish-virtualmedia://HOST/redfish/v1/Systems/1, with idrac-virtualmedia for Dell")
		}
		k.files["bmc-secrets.yaml"] = append(k.files["bmc-secrets.yaml"], k.object("v1", "Secret", name+"-bmc", object{
			"type": "Opaque", "stringData": object{"username": endpoint.Username, "password": string(endpoint.Password)},
		}))
		k.files["baremetalhosts.yaml"] = append(k.files["baremetalhosts.yaml"], k.bareMetalHost(name, server, endpoint.Address))
	}
	return nil
}

func (k *kustomization) bareMetalHost(name string, server config.Server, address bmcaddr.Address) object {
	isIDRAC := strings.HasSuffix(address.System, "/System.Embedded.1")
	spec := object{
		"online": true, "architecture": k.Manifests.Architecture(), "automatedCleaningMode": "disabled", "bootMACAddress": cmp.Or(server.BootMACAddress, server.MACs()[0]),
		"bmc": object{
			"address": address.ForVirtualMedia(server.Controller.Address, isIDRAC), "credentialsName": name + "-bmc",
			"disableCertificateVerification": *cmp.Or(server.Controller.DisableCertificateVerification, new(false)),
		},
	}
	if server.RootDeviceHints != (config.RootDeviceHints{}) {
		spec["rootDeviceHints"] = server.RootDeviceHints
	}
	annotations := object{"inspect.metal3.io": "disabled"}
	for key, value := range map[string]string{"hostname": server.Hostname, "role": server.Role} {
		if value != "" {
			annotations[agentPrefix+key] = value
		}
	}
	host := k.object("metal3.io/v1alpha1", "BareMetalHost", name, object{"spec": spec})
	metadata := host["metadata"].(object)
	metadata["annotations"], metadata["labels"] = annotations, object{ztp.InfraEnvLabel: k.Manifests.InfraEnv.Metadata.Name}
	return host
}
