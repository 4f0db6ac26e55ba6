package hub

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/initrdnet"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// These start the annotations that the hub's assisted-service reads.
const (
	agentPrefix = "bmac.agent-install.openshift.io/"
	labelPrefix = "bmac.agent-install.openshift.io.node-label."
)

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
		settings, err := k.settingsOf(name, host)
		if err != nil {
			return err
		}
		endpoint, err := endpointOf(host.BMC)
		if host.BMC.Address == "" || errors.Is(err, bmcaddr.ErrNotRedfish) {
			k.warnf("%s has no Redfish BMC, so it gets no BareMetalHost; add one to %s, or boot it from the InfraEnv's image by hand",
				name, config.BMCFile)
			if len(settings) > 0 {
				k.warnf("%s: without a BareMetalHost, its own kernel arguments, partitions and labels are not carried over", name)
			}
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
		k.add("baremetalhosts.yaml", k.bareMetalHost(name, host, endpoint.Address, settings))
	}
	return nil
}

// settingsOf returns the annotations by which the hub gives a host what bareboot.yaml has for it.
func (k *kustomization) settingsOf(name string, host site.Host) (object, error) {
	settings, err := day1.ForHost(k.site.Spec, host)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(settings.InstallerArgs, initrdnet.RealName.MatchString) {
		return nil, hint.Errorf("%s reaches Tang by a VLAN on a NIC, whose real name a hub cannot put in its kernel arguments", name).
			WithHint("put the VLAN on a bond, which may have one port")
	}
	annotations := object{}
	if len(settings.InstallerArgs) > 0 {
		annotations[agentPrefix+"installer-args"] = string(raw(settings.InstallerArgs))
	}
	if len(settings.Ignition) > 0 {
		annotations[agentPrefix+"ignition-config-overrides"] = string(settings.Ignition)
	}
	for key, value := range day1.Labels(k.site.Settings, host.Role, host.Name) {
		annotations[labelPrefix+key] = value
		if len(validation.IsQualifiedName(labelPrefix+key)) > 0 {
			delete(annotations, labelPrefix+key)
			k.warnf("%s: the label %s is not carried over, since its key is too long for an annotation", name, key)
		}
	}
	hasLabelsByRole := func(entry config.NodeSettings) bool { return entry.Role != "" && len(entry.Labels) > 0 }
	if host.Role == "" && slices.ContainsFunc(k.site.Settings.Nodes, hasLabelsByRole) {
		k.warnf("%s has no role, so no role's labels are carried over; give it one", name)
	}
	return annotations, nil
}

func (k *kustomization) bareMetalHost(name string, server site.Host, address bmcaddr.Address, annotations object) object {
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
	annotations["inspect.metal3.io"] = "disabled"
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
