package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// object is what the checks need of an extra manifest.
type object struct {
	at               field
	data             []byte
	apiVersion, kind string
	metadata         Metadata
	spec             struct {
		Group              string
		Config             struct{ Ignition struct{ Version string } }
		ImageDigestMirrors []ImageContentSource
		// RepositoryDigestMirrors belongs to an ImageContentSourcePolicy.
		RepositoryDigestMirrors []ImageContentSource
	}
}

func newObject(content map[string]json.RawMessage, data []byte, at field) object {
	o := object{at: at, data: data}
	for key, into := range map[string]any{"apiVersion": &o.apiVersion, "kind": &o.kind, "metadata": &o.metadata, "spec": &o.spec} {
		_ = json.Unmarshal(content[key], into) // other kinds have other shapes
	}
	return o
}

func (o object) group() string {
	group, _, _ := strings.Cut(o.apiVersion, "/")
	return group
}

// lateGroups are APIs that a common operator adds to the running cluster. The bootstrap waits until it can create each manifest.
var lateGroups = []string{
	"argoproj.io", "hco.kubevirt.io", "local.storage.openshift.io", "lvm.topolvm.io", "metallb.io", "nfd.openshift.io", "nmstate.io",
	"nvidia.com", "ocs.openshift.io", "odf.openshift.io", "olm.operatorframework.io", "ptp.openshift.io", "sriovnetwork.openshift.io",
	"updateservice.operator.openshift.io",
}

// checkExtraManifests looks for manifests that the cluster drops, or that stop its bootstrap.
func (c *checker) checkExtraManifests() {
	seen, defined := map[[4]string]object{}, map[string]bool{}
	for _, o := range c.objects {
		defined[o.spec.Group] = defined[o.spec.Group] || o.kind == "CustomResourceDefinition"
	}
	for _, o := range c.objects {
		id := [4]string{o.group(), o.kind, o.metadata.Namespace, o.metadata.Name}
		first, isRepeat := seen[id]
		switch {
		case o.kind == "" || o.apiVersion == "":
			c.mayFail(idExtraManifest, o.at, "without kind and apiVersion the cluster cannot create this object",
				"add them, or remove the file")
		case o.metadata.Name == "" && !strings.HasSuffix(o.kind, "List"):
			c.mayFail(idExtraManifest, o.at, "without metadata.name the cluster cannot create this object", "add it, or remove the file")
		case isRepeat && o.metadata.Name != "" && !bytes.Equal(first.data, o.data):
			c.advise(idExtraManifest, o.at.key("metadata.name"),
				fmt.Sprintf("%s has another %s of this name, and the cluster gets only one of them", fileOf(first.at.file), o.kind),
				"rename one, or merge them")
		case slices.Contains(lateGroups, o.group()) && !defined[o.group()]:
			c.mayFail(idExtraManifest, o.at.key("kind"),
				fmt.Sprintf("the bootstrap waits until it can create this %s, whose operator starts only later", o.kind),
				"move it to "+postInstallDir+"/, which is applied once the operator runs")
		case o.kind == "MachineConfig":
			c.checkMachineConfig(o)
		case len(o.spec.ImageDigestMirrors)+len(o.spec.RepositoryDigestMirrors) > 0 && len(c.Install.ImageDigestSources) == 0:
			c.checkLateMirrors(o)
		}
		seen[id] = o
	}
}

func (c *checker) checkMachineConfig(o object) {
	const roleLabel = "machineconfiguration.openshift.io/role"
	switch role, hasRole := o.metadata.Labels[roleLabel]; {
	case !hasRole && len(o.metadata.Labels) == 0,
		slices.Contains([]string{"control-plane", "masters", "workers", "Master", "Worker"}, role):
		c.advise(idNoEffect, o.at.key("metadata.labels"), "no pool selects this MachineConfig, so it reaches no node",
			"add the label "+roleLabel+": master, or worker")
	case o.spec.Config.Ignition.Version >= "3.5" && !c.release.HasIgnition35():
		c.mayFail(idExtraManifest, o.at.key("spec.config.ignition.version"),
			fmt.Sprintf("release %s does not know Ignition spec %s", c.release, o.spec.Config.Ignition.Version),
			"use 3.4.0, or give butane this release's version")
	}
}

// checkLateMirrors finds mirrors of the release that only the installed cluster would know.
func (c *checker) checkLateMirrors(o object) {
	if slices.ContainsFunc(slices.Concat(o.spec.ImageDigestMirrors, o.spec.RepositoryDigestMirrors), func(entry ImageContentSource) bool {
		return strings.HasPrefix(entry.Source, "quay.io/openshift-release-dev") || strings.HasPrefix(entry.Source, "quay.io/okd")
	}) {
		c.mayFail(idExtraManifest, o.at.key("kind"),
			"these mirrors reach only the installed cluster, and the hosts pull the release from quay.io",
			"move the file to mirror/")
	}
}
