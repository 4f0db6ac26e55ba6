//go:build lab && linux

package lab_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_2"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/hack/lab"
)

// firstBootConfig merges a host's override with its role's MachineConfig, as Ignition does with the pointer config.
func (s scene) firstBootConfig() []byte {
	var role struct {
		Spec struct{ Config json.RawMessage }
	}
	var own struct {
		Hosts []struct{ Ignition json.RawMessage }
	}
	for name, into := range map[string]any{"bareboot-machineconfig-master.yaml": &role, "node-settings.yaml": &own} {
		text, err := os.ReadFile(s.Assets() + "/cluster-manifests/generated/" + name)
		s.must(err)
		s.must(yaml.Unmarshal(text, into))
	}
	pointer, _, err := v3_2.Parse(own.Hosts[0].Ignition)
	s.must(err)
	served, _, err := v3_2.Parse(role.Spec.Config)
	s.must(err)
	merged, err := json.Marshal(v3_2.Merge(pointer, served))
	s.must(err)
	return merged
}

// partitionAsAtFirstBoot gives the second disk RHCOS's root partition and its link, and runs the real Ignition on it.
const partitionAsAtFirstBoot = `set -e
disk=$(readlink -f /dev/disk/by-id/*second1)
sgdisk --new=4:513M:+3G --change-name=4:root "$disk"
mkdir -p /run/udev/rules.d
echo "KERNEL==\"${disk##*/}\", SYMLINK+=\"disk/by-id/coreos-boot-disk\"" >/run/udev/rules.d/80-boot.rules
udevadm control --reload
udevadm trigger --settle "$disk"
for stage in fetch disks; do
  IGNITION_CONFIG_FILE=/run/first.ign /usr/libexec/ignition --platform=file --stage=$stage \
    --config-cache=/run/first.json --state-file=/run/first.state --log-to-stdout
done
jq -r '.systemd.units[0].contents' /run/first.ign | sed 's,^Where=.*,Where=/var/lib/trial,' >/run/systemd/system/var-lib-trial.mount
systemctl daemon-reload
systemctl start var-lib-trial.mount
lsblk --bytes --raw --output PARTLABEL,START,FSTYPE "$disk"
findmnt --noheadings --output OPTIONS /var/lib/trial
`

func TestTelcoNodeGetsItsSettingsAndPartitions(t *testing.T) {
	inLab(t, "telco-single-node", lab.Options{}, func(s scene) {
		servers := []lab.Object{{"url": "http://" + lab.Gateway + ":7500", "thumbprint": strings.Repeat("a", 43)}}
		s.must(s.Set("bareboot.yaml", lab.Object{"diskEncryption": lab.Object{"mode": "tang", "servers": servers}}))
		s.bareboot("agent", "create", "cluster-manifests")
		guest := s.boot(lab.Machine{Number: 1}, s.createImage())
		s.await(guest, "the service is up")

		encode := base64.StdEncoding.EncodeToString
		s.contains(s.ssh(rendezvous, fmt.Sprintf("echo %s | base64 -d | sudo tee /run/first.ign >/dev/null; echo %s | base64 -d | sudo bash",
			encode(s.firstBootConfig()), encode([]byte(partitionAsAtFirstBoot)))),
			fmt.Sprintf("var-lib-containers %d xfs\n", 40000*2048), fmt.Sprintf("volumes %d \n", 100000*2048), "prjquota")

		s.await(guest, "Host sno-0 in status known: Ignition override",
			`called with: .* --append-karg ip=192\.168\.111\.20::192\.168\.111\.1:255\.255\.255\.0::52-54-00-00-01-00:none `+
				`--append-karg nameserver=192\.168\.111\.1 --append-karg console=ttyS1 --copy-network`)
	})
}
