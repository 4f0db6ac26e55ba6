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
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

// agentPrefix starts the annotations that the hub's assisted-service reads.
const agentPrefix = "bmac.agent-install.openshift.io/"

func (k *kustomization) addHosts(endpointOf func(config.BMCHost) (redfish.Endpoint, error)) error {
	hosts := k.site.AllHosts()
	if unlisted := k.site.Cluster.HostCounts.Total() - len(hosts); unlisted > 0 {
		k.warnf("%d hosts are in no file, so they get no BareMetalHost; boot them from the InfraEnv's image by hand", unlisted)
	}
	for i, host := range hosts {
		name := host.Name
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			name = fmt.Sprint(k.name, "-host-", i)
		}
		endpoint, err := endpointOf(host.BMC)
		if host.BMC.Address == "" || errors.Is(err, bmcaddr.ErrNotRedfish) {
			k.warnf("%s has no Redfish BMC, so it gets no BareMetalHost; add one to %s, or boot it from the InfraEnv's image by hand",
				name, config.BMCFile)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if host.BMC.CAFile != "" || host.BMC.Fingerprint != "" {
			k.warnf("%s: a BareMetalHost cannot name a CA or a fingerprint; make the hub trust that BMC", name)
		}
		if endpoint.Address.System == "" {
			k.warnf("%s: the BMC's address has no system path, which Metal3 before v0.11 needs; write it as `discover` does, "+
				"as in redfish-virtualmedia://HOST/redfish/v1/Systems/1, with idrac-virtualmedia for Dell", name)
		}
		k.add("bmc-secrets.yaml", k.object("v1", "Secret", name+"-bmc", object{
			"type": "Opaque", "stringData": object{"username": endpoint.Username, "password": string(endpoint.Password)},
		}))
		k.add("baremetalhosts.yaml", k.bareMetalHost(name, host, endpoint.Address))
	}
	return nil
}

func (k *kustomization) bareMetalHost(name string, server site.Host, address bmcaddr.Address) object {
	isIDRAC := strings.HasSuffix(address.System, "/System.Embedded.1")
	spec := object{
		"online": true, "architecture": k.site.Cluster.Architecture, "automatedCleaningMode": "disabled", "bootMACAddress": server.BootMAC,
		"bmc": object{
			"address": address.ForVirtualMedia(server.BMC.Address, isIDRAC), "credentialsName": name + "-bmc",
			"disableCertificateVerification": *cmp.Or(server.BMC.DisableCertificateVerification, new(false)),
		},
	}
	if server.RootDeviceHints != (config.RootDeviceHints{}) {
		spec["rootDeviceHints"] = server.RootDeviceHints
	}
	annotations := object{"inspect.metal3.io": "disabled"}
	for key, value := range map[string]string{"hostname": server.Name, "role": server.Role} {
		if value != "" {
			annotations[agentPrefix+key] = value
		}
	}
	host := k.object("metal3.io/v1alpha1", "BareMetalHost", name, object{"spec": spec})
	metadata := host["metadata"].(object)
	metadata["annotations"] = annotations
	metadata["labels"] = object{ztp.InfraEnvLabel: k.set.InfraEnv.Metadata.Name}
	return host
}
