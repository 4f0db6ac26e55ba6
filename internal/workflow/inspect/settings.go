package inspect

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/ztp"
)

const (
	hostPrefix   = "host "
	manifestsDir = "/etc/assisted/manifests/"
	// maxShown leaves out keys and certificates.
	maxShown = 70
)

// NotShown stands for a value that is long or secret.
const NotShown = "(not shown)"

// settings has what the user's files put in an image, by names that the user knows.
type settings map[string]value

// value is compared by its sum, since not every one may be shown.
type value struct {
	shown string
	sum   [sha256.Size]byte
}

var secretName = regexp.MustCompile(`(?i)(password|secret|token|psk|cak|key|auth)$`)

func (s settings) set(name, text string) {
	if secretName.MatchString(name) || len(text) > maxShown || strings.Contains(text, "\n") {
		s.hide(name, text)
	} else if text != "" {
		s[name] = value{text, sha256.Sum256([]byte(text))}
	}
}

func (s settings) hide(name, text string) {
	if strings.TrimSpace(text) != "" {
		s[name] = value{NotShown, sha256.Sum256([]byte(text))}
	}
}

// add sets every leaf of a decoded document. A list of plain values is one leaf.
func (s settings) add(name string, document any) {
	switch document := document.(type) {
	case nil:
	case map[string]any:
		for key, child := range document {
			s.add(strings.TrimPrefix(name+"."+key, "."), child)
		}
	case []any:
		var plain []string
		for i, child := range document {
			if entry, isObject := child.(map[string]any); isObject {
				// An entry with a name keeps its place when another is put before it.
				s.add(fmt.Sprintf("%s[%v]", name, cmp.Or(nameOf(entry), fmt.Sprint(i))), entry)
			} else {
				plain = append(plain, fmt.Sprint(child))
			}
		}
		s.set(name, strings.Join(plain, ", "))
	default:
		s.set(name, fmt.Sprint(document))
	}
}

func nameOf(entry map[string]any) string {
	name, _ := entry["name"].(string)
	return name
}

func decode(text []byte) (document map[string]any) {
	// What cannot be decoded shows as not set.
	_ = yaml.Unmarshal(text, &document, func(decoder *json.Decoder) *json.Decoder {
		decoder.UseNumber()
		return decoder
	})
	return document
}

func settingsOf(files hostFiles) settings {
	s := settings{}
	s.set("cluster", files.value(settingsFile, "CLUSTER="))
	s.set("rendezvousIP", files.value(settingsFile, "RENDEZVOUS_IP="))
	s.hide("pullSecret", string(files["/root/.docker/config.json"]))
	s.hide("mirrors", string(files["/etc/containers/registries.conf"]))
	s.hide("additionalTrustBundle", string(files["/etc/pki/ca-trust/source/anchors/domain.crt"]))
	s.hide("hardwareMinimums", files.value("/etc/bareboot/service.env", "HW_VALIDATOR_REQUIREMENTS="))
	s.addCluster(files)
	hostByMAC := map[string]string{}
	for name, content := range files {
		switch directory, base := path.Split(name); {
		case directory == "/etc/assisted/extra-manifests/":
			s.hide("extra manifest "+base, string(content))
		case base == "fencing-credentials.yaml":
			s.hide(strings.Replace("fencing of "+path.Base(directory), " of hostconfig", "", 1), string(content))
		case base == "mac_addresses":
			host, macs := hostPrefix+path.Base(directory), strings.Fields(string(content))
			s.set(host+" MACs", strings.Join(macs, ", "))
			s.set(host+" role", string(files[directory+"role"]))
			s.add(host+" rootDeviceHints", decode(files[directory+"root-device-hints.yaml"]))
			for _, mac := range macs {
				hostByMAC[mac] = host
			}
		}
	}
	for document := range strings.SplitSeq(string(files[manifestsDir+"nmstateconfig.yaml"]), "\n---\n") {
		var network ztp.NMStateConfig
		if yaml.Unmarshal([]byte(document), &network) == nil && len(network.Spec.Interfaces) > 0 {
			mac := network.Spec.Interfaces[0].MACAddress
			s.add(cmp.Or(hostByMAC[mac], hostPrefix+mac)+" networkConfig", specOf([]byte(document))["config"])
		}
	}
	return s
}

func specOf(manifest []byte) map[string]any {
	spec, _ := decode(manifest)["spec"].(map[string]any)
	return spec
}

// addCluster leaves out the keys that only repeat another setting.
func (s settings) addCluster(files hostFiles) {
	manifest := files[manifestsDir+"agent-cluster-install.yaml"]
	var install ztp.AgentClusterInstall
	_ = yaml.Unmarshal(manifest, &install)
	overrides := decode([]byte(install.Metadata.Annotations[ztp.OverridesAnnotation]))
	for _, document := range []map[string]any{specOf(manifest), specOf(files[manifestsDir+"infraenv.yaml"]), overrides} {
		for _, key := range []string{
			"apiVIP", "ingressVIP", "sshPublicKey", "additionalTrustBundle",
			"clusterRef", "clusterDeploymentRef", "imageSetRef", "pullSecretRef", "nmStateConfigLabelSelector",
		} {
			delete(document, key)
		}
		s.add("", document)
	}
}
