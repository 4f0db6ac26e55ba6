// Package hub renders a site as a kustomization for an ACM or MCE hub, where Metal3 and assisted-service install it.
package hub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

// Directory is where the files belong.
const Directory = "hub-manifests/"

// IndexFile lists the others.
const IndexFile = "kustomization.yaml"

const secretsDirectory = "secrets/"

type object = map[string]any

type kustomization struct {
	site            site.Site
	set             *ztp.Set
	name, namespace string
	warnf           func(string, ...any)
	// files holds the manifests by the names of their files.
	files map[string][]any
}

// Files returns the kustomization. It gets each BMC's password from endpointOf, and names what it cannot carry over to warnf.
func Files(s site.Site, endpointOf func(config.BMCHost) (redfish.Endpoint, error), warnf func(string, ...any)) (render.Files, error) {
	set, err := manifests.ForInstall(s)
	if err != nil {
		return nil, err
	}
	name, namespace := s.Cluster.Name, Namespace(s.Cluster)
	k := &kustomization{site: s, set: set, name: name, namespace: namespace, warnf: warnf, files: map[string][]any{}}
	k.add("namespace.yaml", object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": namespace}})
	k.addMirrors()
	k.addExtraManifests()
	if err := k.addHosts(endpointOf); err != nil {
		return nil, err
	}
	k.addCluster()
	return k.render()
}

// Namespace returns the one that a cluster has on the hub.
func Namespace(cluster site.Cluster) string {
	return cmp.Or(cluster.Namespace, strings.ReplaceAll(cluster.Name, ".", "-"))
}

// Index returns a kustomization.yaml of files and of other kustomizations.
func Index(resources []string) []byte {
	text, _ := yaml.Marshal(object{"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources})
	return text // it holds only strings
}

func (k *kustomization) add(file string, manifest any) {
	k.files[file] = append(k.files[file], manifest)
}

func raw(value any) json.RawMessage {
	text, _ := json.Marshal(value) // it holds only maps and strings
	return text
}

func (k *kustomization) object(apiVersion, kind, name string, fields object) object {
	fields["apiVersion"], fields["kind"], fields["metadata"] = apiVersion, kind, object{"name": name, "namespace": k.namespace}
	return fields
}

func (k *kustomization) addCluster() {
	set := k.set
	deployment, install, env := set.ClusterDeployment, set.AgentClusterInstall, &set.InfraEnv
	for _, each := range []*ztp.Object{&deployment.Object, &install.Object, &env.Object, &set.Secret.Object} {
		each.Metadata.Namespace = k.namespace
		each.Status = nil
	}
	// An image set is shared by all clusters of a hub, and mirrors make its pull spec differ.
	version := strings.ReplaceAll(k.site.Release.Version.String(), "+", "-")
	set.ClusterImageSet.Metadata = ztp.Metadata{Name: strings.ToLower(k.name + "-" + version)}
	install.Spec.ImageSetRef.Name = set.ClusterImageSet.Metadata.Name
	env.Spec.ClusterRef = ztp.Reference{Name: deployment.Metadata.Name, Namespace: k.namespace}
	selector := object{"matchLabels": object{ztp.InfraEnvLabel: env.Metadata.Name}}
	deployment.Spec.Platform = raw(object{"agentBareMetal": object{"agentSelector": selector}})
	set.Secret.Type = raw("kubernetes.io/dockerconfigjson")
	dropHostOverrides(install)
	for _, argument := range k.site.Settings.KernelArguments {
		env.Spec.KernelArguments = append(slices.Clip(env.Spec.KernelArguments), ztp.KernelArgument{Operation: "append", Value: argument})
	}
	if extra := k.site.Settings.IgnitionConfig; extra != nil {
		env.Spec.IgnitionConfigOverride = raw(string(extra))
	}
	if len(k.site.Cluster.Fencing) > 0 {
		k.warnf("The fencing credentials are not carried over; give them to the hub as its documentation describes")
	}
	if len(set.Operators) > 0 {
		k.warnf("%s is not carried over; install the operators with the hub's policies", ztp.OperatorsFile)
	}
	if start := day1.BootDiskStartMiB(k.site.Settings); start > 0 {
		k.warnf("On a disk of more than %.1f TB, a hub's installer grows the root over the first partition; "+
			"if a host has one, set ENABLE_SKIP_MCO_REBOOT=false for the hub's assisted-service", float64(start)*(100<<20)/1e12)
	}
	if slices.ContainsFunc(k.site.AllHosts(), func(host site.Host) bool { return len(host.WipeDisks) > 0 }) {
		k.warnf("wipeDisks is not carried over; clear those disks before the hub installs the hosts")
	}
	if len(k.site.Install.PostInstall) > 0 {
		k.warnf("post-install/ is not carried over; apply it with the hub's policies, or with `bareboot cluster configure`")
	}
	k.add(ztp.ClusterImageSetFile, set.ClusterImageSet)
	k.add(ztp.PullSecretFile, set.Secret)
	k.add(ztp.ClusterDeploymentFile, deployment)
	k.add(ztp.AgentClusterInstallFile, install)
	k.add(ztp.InfraEnvFile, env)
	for _, network := range set.NMStateConfigs {
		network.Metadata.Namespace = k.namespace
		k.add(ztp.NMStateConfigFile, network)
	}
}

// dropHostOverrides leaves the BMCs to the BareMetalHosts, from which the hub gives them to the cluster.
func dropHostOverrides(install *ztp.AgentClusterInstall) {
	var overrides object
	if json.Unmarshal([]byte(install.Metadata.Annotations[ztp.OverridesAnnotation]), &overrides) != nil {
		return
	}
	platform, _ := overrides["platform"].(object)
	if baremetal, ok := platform["baremetal"].(object); ok {
		delete(baremetal, "hosts")
		install.Metadata.Annotations[ztp.OverridesAnnotation] = string(raw(overrides))
	}
}

// addMirrors sets no mirrorRegistryRef. That would replace the hub's own mirrors, from
// which the hosts pull the hub's agent, and older hubs do not know the field.
func (k *kustomization) addMirrors() {
	if !k.site.Registry.Mirrors.Any() {
		return
	}
	data := object{}
	for name, content := range manifests.MirrorFiles(k.site.Registry) {
		if len(content) > 0 {
			data[name] = string(content)
		}
	}
	k.add("mirrors.yaml", k.object("v1", "ConfigMap", k.name+"-mirrors", object{"data": data}))
	k.warnf("The hub gives the cluster its own mirrors; add the rules and the CA of %smirrors.yaml to those, "+
		"in the ConfigMap that its AgentServiceConfig names as mirrorRegistryRef", Directory)
}

var notInKey = regexp.MustCompile(`[^\w.-]`)

// addExtraManifests gives each its own ConfigMap and file, since one holds at most 1 MiB and any may be a secret.
func (k *kustomization) addExtraManifests() {
	var references []ztp.Reference
	mirrorSets := k.site.MirrorSets(k.site.ManifestBlocks()) // the hub's own set blocks no source
	for i, file := range slices.Concat(k.site.Install.ExtraManifests, mirrorSets, day1.Manifests(k.site.Spec)) {
		name := fmt.Sprintf("%s-extra-%d", k.name, i)
		data := object{notInKey.ReplaceAllString(file.Name, "-"): string(file.Data)}
		k.add(fmt.Sprintf("extra-manifest-%d.yaml", i), k.object("v1", "ConfigMap", name, object{"data": data}))
		references = append(references, ztp.Reference{Name: name})
	}
	if len(references) > 0 {
		k.set.AgentClusterInstall.Spec.ManifestsConfigMapRefs = raw(references)
	}
}

var isSecretKind = regexp.MustCompile(`kind: "?Secret\b|PRIVATE KEY`)

// render puts every file that holds a secret under secrets/, which git ignores.
func (k *kustomization) render() (render.Files, error) {
	files := render.Files{}
	for name, objects := range k.files {
		var documents []string
		for _, each := range objects {
			text, err := yaml.Marshal(each)
			if err != nil {
				return nil, err
			}
			documents = append(documents, string(text))
		}
		text := []byte(strings.Join(documents, "---\n"))
		if (ztp.File{Data: text}).IsSecret() || isSecretKind.Match(text) {
			files.Secret(secretsDirectory+name, text)
		} else {
			files.Public(name, text)
		}
	}
	files.Public(IndexFile, Index(files.Paths()))
	files.Public(".gitignore", []byte("/"+secretsDirectory+"\n"))
	return files, nil
}
