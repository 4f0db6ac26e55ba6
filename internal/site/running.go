package site

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// RunningCluster is what only a running cluster has, and what a host needs to join it.
type RunningCluster struct {
	ID, ReleaseImage      string
	UserManagedNetworking bool
	// IgnitionURL serves the config of the hosts' role, under a CA in base64. Both may be empty.
	IgnitionURL, IgnitionCA string
	// Chrony is that role's chrony.conf, if it has its own.
	Chrony []byte
	Nodes  []kube.Node
	// RoleSettings is the spec of that role's MachineConfig from bareboot.yaml. It is nil unless that has some, and the cluster too.
	RoleSettings map[string]any
	// ControlPlane is nil unless the host to add is a master.
	ControlPlane *ControlPlane
}

// FromCluster is the loader for a running cluster. It completes the Spec of LoadNodes, and changes nothing in the cluster.
func FromCluster(ctx context.Context, client *kube.Client, nodes Spec, log *slog.Logger) (Spec, RunningCluster, error) {
	r := &clusterReader{client: client, log: log, spec: nodes}
	for _, read := range []func(context.Context) error{
		r.readVersion, r.readInfrastructure, r.readProxy, r.readPullSecret, r.readTrustBundle, r.readNodes,
		r.readMirrors, r.readIgnitionEndpoint, r.readSSHKey, r.readFIPS, r.readChrony, r.readOSImageStream,
		r.readRoleSettings, r.readTang, r.readControlPlane,
	} {
		if err := read(ctx); err != nil {
			return Spec{}, RunningCluster{}, err
		}
	}
	return r.spec, r.running, nil
}

// ClusterName returns "<name>.<base domain>" of a running cluster.
func ClusterName(ctx context.Context, client *kube.Client) (string, error) {
	r := &clusterReader{client: client}
	err := r.readInfrastructure(ctx)
	if name := r.spec.Cluster.Domain(); name != "" {
		return name, nil
	}
	return "", err
}

// ClusterID returns the id that a running cluster got at its install.
func ClusterID(ctx context.Context, client *kube.Client) (string, error) {
	var clusterVersion kube.ClusterVersion
	err := (&clusterReader{client: client}).required(ctx, kube.ClusterVersions, "version", &clusterVersion)
	return clusterVersion.Spec.ClusterID, err
}

type clusterReader struct {
	client *kube.Client
	log    *slog.Logger

	spec    Spec
	running RunningCluster

	platform, topology             string
	currentVersion, initialVersion version.Version
	// proxyCA names the ConfigMap of the CAs that the proxy needs.
	proxyCA string
	// installConfig is the one that the cluster keeps, once it was needed.
	installConfig *config.InstallConfig
}

func (r *clusterReader) role() string { return r.spec.JoiningRole() }

type reference struct{ Name string }

type secret struct{ Data map[string][]byte }

func openshiftConfig(plural string) kube.Resource {
	return kube.Resource{Group: "config.openshift.io", Version: "v1", Plural: plural}
}

func secretsIn(namespace string) kube.Resource {
	return kube.Resource{Version: "v1", Plural: "secrets", Namespace: namespace}
}

// optional leaves into unchanged if the object does not exist.
func (r *clusterReader) optional(ctx context.Context, resource kube.Resource, name string, into any) error {
	_, err := r.client.Get(ctx, resource, name, into)
	return r.client.ReadError(resource, name, err)
}

func (r *clusterReader) required(ctx context.Context, resource kube.Resource, name string, into any) error {
	found, err := r.client.Get(ctx, resource, name, into)
	if err != nil || found {
		return r.client.ReadError(resource, name, err)
	}
	return hint.Errorf("%s has no %s named %s", r.client.Server, resource.Plural, path.Join(resource.Namespace, name)).
		WithHint("check that the kubeconfig is that of an installed OpenShift or OKD cluster")
}

// warnIfForbidden tolerates a read that an older role does not allow.
func (r *clusterReader) warnIfForbidden(err error, consequence string) error {
	if !errors.Is(err, kube.ErrForbidden) {
		return err
	}
	r.log.Warn(consequence + ": " + err.Error())
	return nil
}

func (r *clusterReader) readVersion(ctx context.Context) error {
	var clusterVersion kube.ClusterVersion
	if err := r.required(ctx, kube.ClusterVersions, "version", &clusterVersion); err != nil {
		return err
	}
	desired, history := clusterVersion.Status.Desired, clusterVersion.Status.History
	current, err := version.Parse(desired.Version)
	if err != nil || !current.HasAddNodes() {
		return hint.Errorf("ClusterVersion version says %q, and adding nodes from an image needs 4.17 or later", desired.Version).
			WithHint("upgrade the cluster first")
	}
	r.running.ID = clusterVersion.Spec.ClusterID
	r.running.ReleaseImage = desired.Image
	r.currentVersion, r.initialVersion = current, current
	if len(history) == 0 {
		return nil
	}
	r.running.ReleaseImage = cmp.Or(history[0].Image, desired.Image)
	if initial, err := version.Parse(history[len(history)-1].Version); err == nil {
		r.initialVersion = initial
	}
	return nil
}

var apiHost = regexp.MustCompile(`^api\.[^.]+\.[^.]`)

func (r *clusterReader) readInfrastructure(ctx context.Context) error {
	var infrastructure struct {
		Spec   struct{ PlatformSpec struct{ Type string } }
		Status struct{ APIServerURL, Platform, ControlPlaneTopology string }
	}
	if err := r.required(ctx, openshiftConfig("infrastructures"), "cluster", &infrastructure); err != nil {
		return err
	}
	r.topology = infrastructure.Status.ControlPlaneTopology
	r.platform = cmp.Or(infrastructure.Spec.PlatformSpec.Type, infrastructure.Status.Platform)
	apiURL := infrastructure.Status.APIServerURL
	api, err := url.Parse(apiURL)
	if err != nil || !apiHost.MatchString(api.Hostname()) {
		return fmt.Errorf("the apiServerURL of Infrastructure cluster is %q, but must be https://api.<cluster>.<domain>", apiURL)
	}
	cluster := &r.spec.Cluster
	cluster.Name, cluster.BaseDomain, _ = strings.Cut(strings.TrimPrefix(api.Hostname(), "api."), ".")
	// Nothing reads the namespace. It is part of the format that `oc adm node-image` writes.
	cluster.Namespace = "cluster0"
	if !slices.Contains(slices.Collect(maps.Values(ztp.PlatformTypes)), r.platform) {
		return hint.Errorf("Infrastructure cluster has platform %q", r.platform).
			WithHint("nodes can be added from an image on BareMetal, None, External, VSphere and Nutanix, " +
				"and elsewhere by scaling a MachineSet")
	}
	r.running.UserManagedNetworking = r.platform == "None" || r.platform == "External"
	return nil
}

func (r *clusterReader) readProxy(ctx context.Context) error {
	var proxy struct {
		Spec struct {
			HTTPProxy, HTTPSProxy, NoProxy string
			TrustedCA                      reference
		}
	}
	if err := r.required(ctx, openshiftConfig("proxies"), "cluster", &proxy); err != nil {
		return err
	}
	r.proxyCA = proxy.Spec.TrustedCA.Name
	if proxy.Spec.HTTPProxy+proxy.Spec.HTTPSProxy == "" {
		return nil
	}
	noProxy := ""
	for entry := range strings.FieldsFuncSeq(proxy.Spec.NoProxy, func(r rune) bool { return r == ',' || r == ' ' }) {
		noProxy = noproxy.With(noProxy, entry)
	}
	r.spec.Live.Proxy = ztp.Proxy{HTTPProxy: proxy.Spec.HTTPProxy, HTTPSProxy: proxy.Spec.HTTPSProxy, NoProxy: noProxy}
	return nil
}

func (r *clusterReader) readPullSecret(ctx context.Context) error {
	var pullSecret secret
	err := r.required(ctx, secretsIn("openshift-config"), "pull-secret", &pullSecret)
	r.spec.Registry.PullSecret = config.Secret(pullsecret.Normalize(string(pullSecret.Data[ztp.PullSecretKey])))
	return err
}

func (r *clusterReader) readNodes(ctx context.Context) error {
	if err := r.client.List(ctx, kube.Nodes, &r.running.Nodes); err != nil {
		return r.client.ReadError(kube.Nodes, "", err)
	}
	architecture := r.spec.Cluster.Architecture
	if i := slices.IndexFunc(r.running.Nodes, func(node kube.Node) bool { return node.Role() == config.RoleMaster }); i >= 0 {
		architecture = cmp.Or(architecture, r.running.Nodes[i].Status.NodeInfo.Architecture)
	}
	if architecture == "" {
		return hint.New("no Node is labelled as a master, so the architecture is unknown", "set cpuArchitecture in "+config.NodesConfigFile)
	}
	architecture = arch.RPM(architecture)
	if (architecture == "ppc64le" || architecture == "s390x") && r.platform != "None" {
		return hint.Errorf("architecture %s needs platform None, and Infrastructure cluster has %s", architecture, r.platform).
			WithHint("choose amd64 or arm64")
	}
	r.spec.Cluster.Architecture = architecture
	return nil
}

func (r *clusterReader) readIgnitionEndpoint(ctx context.Context) error {
	var stored secret
	if err := r.optional(ctx, secretsIn("openshift-machine-api"), r.role()+"-user-data-managed", &stored); err != nil {
		return err
	}
	var userData struct {
		Ignition struct {
			Config   struct{ Merge []struct{ Source string } }
			Security struct {
				TLS struct{ CertificateAuthorities []struct{ Source string } }
			}
		}
	}
	_ = json.Unmarshal(stored.Data["userData"], &userData) // without it, the service derives the URL from the API's name
	merge, authorities := userData.Ignition.Config.Merge, userData.Ignition.Security.TLS.CertificateAuthorities
	if len(merge) > 0 && len(authorities) > 0 {
		r.running.IgnitionURL = merge[0].Source
		_, r.running.IgnitionCA, _ = strings.Cut(authorities[0].Source, ",")
	}
	return nil
}
