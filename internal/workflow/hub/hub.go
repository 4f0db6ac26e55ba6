// Package hub restates a cluster as a kustomization for an ACM or MCE hub, where Metal3 and assisted-service install it.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/build"
)

const (
	folder        = "hub-manifests/"
	secretsFolder = "secrets/"
)

type object = map[string]any

// kustomization holds the manifests by the names of their files.
type kustomization struct {
	*build.Plan
	name, namespace string
	files           map[string][]any
}

// Write writes hub-manifests/, and returns the paths.
func Write(ctx context.Context, options build.Options) ([]string, error) {
	plan, err := build.NewPlan(ctx, options)
	if err != nil {
		return nil, err
	}
	name := plan.Manifests.ClusterName()
	k := &kustomization{Plan: plan, name: name, namespace: cmp.Or(plan.Install.Metadata.Namespace, strings.ReplaceAll(name, ".", "-")), files: map[string][]any{}}
	k.files["namespace.yaml"] = []any{object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": k.namespace}}}
	k.addMirrors()
	k.addExtraManifests()
	if err := k.addHosts(); err != nil {
		return nil, err
	}
	k.addCluster()
	files, err := k.render()
	if err != nil {
		return nil, err
	}
	return plan.WriteFolder(ctx, folder, files)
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
	set := k.Manifests
	deployment, install, env := set.ClusterDeployment, set.AgentClusterInstall, &set.InfraEnv
	for _, each := range []*ztp.Object{&deployment.Object, &install.Object, &env.Object, &set.Secret.Object} {
		each.Metadata.Namespace, each.Status = k.namespace, nil
	}
	// An image set is shared by all clusters of a hub, and mirrors make its pull spec differ.
	set.ClusterImageSet.Metadata = ztp.Metadata{Name: strings.ToLower(fmt.Sprintf("%s-%s", k.name, strings.ReplaceAll(k.Release.Version.String(), "+", "-")))}
	install.Spec.ImageSetRef.Name = set.ClusterImageSet.Metadata.Name
	env.Spec.ClusterRef = ztp.Reference{Name: deployment.Metadata.Name, Namespace: k.namespace}
	deployment.Spec.Platform = raw(object{"agentBareMetal": object{"agentSelector": object{"matchLabels": object{ztp.InfraEnvLabel: env.Metadata.Name}}}})
	set.Secret.Type = raw("kubernetes.io/dockerconfigjson")
	dropHostOverrides(install)
	for _, argument := range k.Settings.KernelArguments {
		env.Spec.KernelArguments = append(env.Spec.KernelArguments, ztp.KernelArgument{Operation: "append", Value: argument})
	}
	if extra := k.Settings.IgnitionConfig; extra != nil {
		env.Spec.IgnitionConfigOverride = raw(string(extra))
	}
	if k.Install.ControlPlane.Fencing != nil {
		k.Logger.Warn("The fencing credentials are not carried over; give them to the hub as its documentation describes")
	}
	if len(set.Operators) > 0 {
		k.Logger.Warn(ztp.OperatorsFile + " is not carried over; install the operators with the hub's policies")
	}
	k.files[ztp.ClusterImageSetFile], k.files[ztp.PullSecretFile] = []any{set.ClusterImageSet}, []any{set.Secret}
	k.files[ztp.ClusterDeploymentFile], k.files[ztp.AgentClusterInstallFile], k.files[ztp.InfraEnvFile] = []any{deployment}, []any{install}, []any{env}
	for _, network := range set.NMStateConfigs {
		network.Metadata.Namespace = k.namespace
		k.files[ztp.NMStateConfigFile] = append(k.files[ztp.NMStateConfigFile], network)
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
	set := k.Manifests
	if !set.Mirrors.Any() {
		return
	}
	data, name := object{}, k.name+"-mirrors"
	for _, file := range set.MirrorFiles() {
		if len(file.Data) > 0 {
			data[file.Name] = string(file.Data)
		}
	}
	k.files["mirrors.yaml"] = []any{k.object("v1", "ConfigMap", name, object{"data": data})}
	k.Logger.Warn("The hub gives the cluster its own mirrors; add the rules and the CA of " + folder + "mirrors.yaml to those, " +
		"in the ConfigMap that its AgentServiceConfig names as mirrorRegistryRef")
}

var notInKey = regexp.MustCompile(`[^\w.-]`)

// addExtraManifests gives each its own ConfigMap and file, since one holds at most 1 MiB and any may be a secret.
func (k *kustomization) addExtraManifests() {
	var references []ztp.Reference
	for i, file := range k.Manifests.Extra {
		name := fmt.Sprintf("%s-extra-%d", k.name, i)
		k.files[fmt.Sprintf("extra-manifest-%d.yaml", i)] = []any{k.object("v1", "ConfigMap", name, object{"data": object{notInKey.ReplaceAllString(file.Name, "-"): string(file.Data)}})}
		references = append(references, ztp.Reference{Name: name})
	}
	if len(references) > 0 {
		k.Manifests.AgentClusterInstall.Spec.ManifestsConfigMapRefs = raw(references)
	}
}

var isSecretKind = regexp.MustCompile(`kind: "?Secret\b|PRIVATE KEY`)

// render puts every file that holds a secret under secrets/, which git ignores.
func (k *kustomization) render() (map[string]build.Output, error) {
	files := map[string]build.Output{}
	for name, manifests := range k.files {
		var documents []string
		for _, manifest := range manifests {
			text, err := yaml.Marshal(manifest)
			if err != nil {
				return nil, err
			}
			documents = append(documents, string(text))
		}
		if text := []byte(strings.Join(documents, "---\n")); (ztp.File{Data: text}).IsSecret() || isSecretKind.Match(text) {
			files[secretsFolder+name] = build.Output{Data: text, Mode: assetdir.Secret}
		} else {
			files[name] = build.Output{Data: text, Mode: assetdir.Public}
		}
	}
	index, err := yaml.Marshal(object{"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": slices.Sorted(maps.Keys(files))})
	files["kustomization.yaml"] = build.Output{Data: index, Mode: assetdir.Public}
	files[".gitignore"] = build.Output{Data: []byte("/" + secretsFolder + "\n"), Mode: assetdir.Public}
	return files, err
}
