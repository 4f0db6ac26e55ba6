package upgradetest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/pkg/version"
)

func describe(version, image string) string {
	return fmt.Sprintf("version=%q image=%q", version, image)
}

// SetConditions replaces some of the ClusterVersion's, given as for kubetest.Conditions.
func (c *Cluster) SetConditions(facts ...string) { c.setStatus(object{}, facts...) }

func (c *Cluster) setStatus(status object, facts ...string) {
	all, _ := c.Get(kube.ClusterVersions, "version", "status", "conditions").([]any)
	for _, condition := range kubetest.Conditions(facts...) {
		all = append(slices.DeleteFunc(all, func(other any) bool { return other.(object)["type"] == condition["type"] }), condition)
	}
	status["conditions"] = all
	c.Merge(kube.ClusterVersions, "version", object{"status": status})
}

// DesiredUpdate returns the request, or nil.
func (c *Cluster) DesiredUpdate() kubetest.Object {
	request, _ := c.Get(kube.ClusterVersions, "version", "spec", "desiredUpdate").(object)
	return request
}

// Sync is one pass of the cluster version operator of a cluster that reaches no signature store. It reports whether it began an upgrade.
func (c *Cluster) Sync() bool {
	request := c.DesiredUpdate()
	image, _ := request["image"].(string)
	wanted, _ := request["version"].(string)
	if image == "" || image == c.image {
		c.SetConditions("ReleaseAccepted=True=Payload loaded " + describe(c.version, c.image))
		return false
	}
	require.Equal(c.tb, false, request["force"], "force skips the signature and every precondition")
	require.Empty(c.tb, request["architecture"], "the API refuses it beside an image")
	if refusal := c.judge(wanted, image); refusal != "" {
		c.SetConditions("ReleaseAccepted=False=" + describe(wanted, image) + ": " + refusal)
		return false
	}
	c.version, c.image = wanted, image
	history := c.Get(kube.ClusterVersions, "version", "status", "history").([]any)
	c.setStatus(object{
		"desired": object{"version": wanted, "image": image},
		"history": append([]any{object{"state": "Partial", "version": wanted, "image": image}}, history...),
	}, "ReleaseAccepted=True=Payload loaded "+describe(wanted, image), "Progressing=True=Working towards "+wanted)
	return true
}

func (c *Cluster) judge(wanted, image string) (refusal string) {
	if !c.hasSignature(pullspec.Digest(image)) {
		return "the release cannot be verified"
	}
	from, _ := version.Parse(c.version)
	to, err := version.Parse(wanted)
	if err != nil || to.IsOlderThan(from) {
		return "the version is not a newer one"
	}
	if to.MajorMinor() == from.MajorMinor() {
		return ""
	}
	gates, _ := c.Get(Managed, "admin-gates", "data").(object)
	for name, text := range gates {
		if strings.HasPrefix(name, "ack-"+from.MajorMinor()+"-") && c.Get(Config, "admin-acks", "data", name) != "true" {
			return fmt.Sprint("AdminAckRequired: ", text)
		}
	}
	var whole kube.ClusterVersion
	_, err = c.Admin.Get(c.tb.Context(), kube.ClusterVersions, "version", &whole)
	require.NoError(c.tb, err)
	if upgradeable := whole.Status.Conditions.Find("Upgradeable"); upgradeable.Status == "False" {
		return "ClusterVersionUpgradeable: " + upgradeable.Message
	}
	return ""
}

func (c *Cluster) hasSignature(digest string) bool {
	keys, err := releasesig.ParseKeys(c.Source.Key.Public())
	require.NoError(c.tb, err)
	var configMaps []struct {
		Metadata   kube.Metadata
		BinaryData map[string][]byte
	}
	require.NoError(c.tb, c.Admin.List(c.tb.Context(), Managed, &configMaps))
	for _, each := range configMaps {
		_, isLabelled := each.Metadata.Labels["release.openshift.io/verification-signatures"]
		for key, signature := range each.BinaryData {
			_, err := keys.Verify(signature, digest)
			if isLabelled && strings.HasPrefix(key, strings.Replace(digest, ":", "-", 1)) && err == nil {
				return true
			}
		}
	}
	return false
}

// Complete ends the upgrade of the control plane, whatever the workers have.
func (c *Cluster) Complete() {
	history := c.Get(kube.ClusterVersions, "version", "status", "history").([]any)
	history[0].(object)["state"] = "Completed"
	c.setStatus(object{"history": history}, "Progressing=False")
}
