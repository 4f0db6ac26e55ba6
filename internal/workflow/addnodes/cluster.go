// Package addnodes adds hosts to a running cluster: it reads the cluster, builds their image, and follows them in.
package addnodes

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
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// cluster is what a running cluster says about itself.
type cluster struct {
	// install restates it in the terms of day 1, so that one path builds both images.
	install      config.InstallConfig
	joining      ignition.Joining
	releaseImage string
	platform     string
	nodes        []kube.Node
}

// reader only reads.
type reader struct {
	*kube.Client
	cluster
	log *slog.Logger
	// release is the cluster's now, and firstRelease the one that it was installed with.
	release, firstRelease version.Version
	// proxyCA names the ConfigMap of the CAs that the proxy needs.
	proxyCA string
	// original is the install-config that the cluster keeps, once it was needed.
	original *config.InstallConfig
}

func openshiftConfig(plural string) kube.Resource {
	return kube.Resource{Group: "config.openshift.io", Version: "v1", Plural: plural}
}

func secretsIn(namespace string) kube.Resource {
	return kube.Resource{Version: "v1", Plural: "secrets", Namespace: namespace}
}

// readError names the resource and the remedy.
func readError(client *kube.Client, resource kube.Resource, name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	what := strings.TrimSpace(strings.TrimSuffix(resource.Plural+"."+resource.Group, ".") + " " + strings.Trim(resource.Namespace+"/"+name, "/"))
	if apierrors.IsForbidden(err) {
		return forbidden{fmt.Errorf("this user is forbidden to read %s; use an administrator's kubeconfig, or grant the role in docs/adding-nodes.md", what)}
	}
	if apierrors.IsUnauthorized(err) && client.UsesLogin {
		return fmt.Errorf("%s refuses the kubeconfig's token, which has probably expired; log in again, as with `oc login`", client.Server)
	}
	_, cause := kube.Cause(err)
	return fmt.Errorf("cannot read %s from %s: %s; check the kubeconfig, and that this machine reaches the cluster", what, client.Server, cause)
}

type forbidden struct{ error }

type reference struct{ Name string }

// warnIfForbidden lets a read fail that an older role does not allow.
func (r *reader) warnIfForbidden(err error, consequence string) error {
	if errors.As(err, &forbidden{}) {
		r.log.Warn(consequence + ": " + err.Error())
		return nil
	}
	return err
}

func (r *reader) optional(ctx context.Context, resource kube.Resource, name string, into any) (bool, error) {
	found, err := r.Get(ctx, resource, name, into)
	return found, readError(r.Client, resource, name, err)
}

func (r *reader) required(ctx context.Context, resource kube.Resource, name string, into any) error {
	found, err := r.optional(ctx, resource, name, into)
	if err == nil && !found {
		return fmt.Errorf("%s has no %s named %s; check that the kubeconfig is that of an installed OpenShift or OKD cluster", r.Server, resource.Plural, path.Join(resource.Namespace, name))
	}
	return err
}

func inspect(ctx context.Context, client *kube.Client, log *slog.Logger, given *config.NodesConfig) (*cluster, error) {
	r := &reader{Client: client, log: log}
	r.install.SSHKey = given.SSHKey
	r.install.ControlPlane, r.install.Networking = &config.MachinePool{Architecture: given.CPUArchitecture}, &config.Networking{}
	for _, read := range []func(context.Context) error{
		r.readVersion, r.readInfrastructure, r.readProxy, r.readPullSecret, r.readTrustBundle, r.readNodes,
		r.readMirrors, r.readIgnitionEndpoint, r.readSSHKey, r.readFIPS, r.readChrony, r.readOSImageStream,
	} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	return &r.cluster, nil
}

func (r *reader) readVersion(ctx context.Context) error {
	var current kube.ClusterVersion
	if err := r.required(ctx, kube.ClusterVersions, "version", &current); err != nil {
		return err
	}
	var err error
	if r.release, err = version.Parse(current.Status.Desired.Version); err != nil || !r.release.HasAddNodes() {
		return fmt.Errorf("ClusterVersion version says %q, and adding nodes from an image needs 4.17 or later; upgrade the cluster first", current.Status.Desired.Version)
	}
	r.joining.ID, r.releaseImage = current.Spec.ClusterID, current.Status.Desired.Image
	r.firstRelease = r.release
	if history := current.Status.History; len(history) > 0 {
		r.releaseImage = cmp.Or(history[0].Image, r.releaseImage)
		if oldest, err := version.Parse(history[len(history)-1].Version); err == nil {
			r.firstRelease = oldest
		}
	}
	return nil
}

func (r *reader) readInfrastructure(ctx context.Context) error {
	var infrastructure struct {
		Spec   struct{ PlatformSpec struct{ Type string } }
		Status struct{ APIServerURL, Platform string }
	}
	if err := r.required(ctx, openshiftConfig("infrastructures"), "cluster", &infrastructure); err != nil {
		return err
	}
	r.platform = cmp.Or(infrastructure.Spec.PlatformSpec.Type, infrastructure.Status.Platform)
	if !slices.Contains(slices.Collect(maps.Values(ztp.PlatformTypes)), r.platform) {
		return fmt.Errorf("Infrastructure cluster has platform %q; nodes can be added from an image on BareMetal, None, External, VSphere and Nutanix, and elsewhere by scaling a MachineSet", r.platform) //nolint:staticcheck // a kind's name
	}
	api, err := url.Parse(infrastructure.Status.APIServerURL)
	if err != nil || !strings.HasPrefix(api.Hostname(), "api.") {
		return fmt.Errorf("the apiServerURL of Infrastructure cluster is %q, where https://api.<cluster>.<domain> is needed", infrastructure.Status.APIServerURL)
	}
	name, domain, _ := strings.Cut(strings.TrimPrefix(api.Hostname(), "api."), ".")
	r.joining.Name, r.joining.APIHost, r.joining.UserManagedNetworking = name, api.Hostname(), r.platform == "None" || r.platform == "External"
	// Nothing reads the namespace. It is part of the format that `oc adm node-image` writes.
	r.install.Metadata, r.install.BaseDomain = config.Metadata{Name: name, Namespace: "cluster0"}, domain
	return nil
}

func (r *reader) readProxy(ctx context.Context) error {
	var proxy struct {
		Spec struct {
			HTTPProxy, HTTPSProxy, NoProxy string
			TrustedCA                      reference
		}
	}
	err := r.required(ctx, openshiftConfig("proxies"), "cluster", &proxy)
	r.proxyCA = proxy.Spec.TrustedCA.Name
	if proxy.Spec.HTTPProxy+proxy.Spec.HTTPSProxy != "" {
		r.install.Proxy = &config.Proxy{HTTPProxy: proxy.Spec.HTTPProxy, HTTPSProxy: proxy.Spec.HTTPSProxy}
		for entry := range strings.FieldsFuncSeq(proxy.Spec.NoProxy, func(r rune) bool { return r == ',' || r == ' ' }) {
			r.install.Proxy.NoProxy = noproxy.With(r.install.Proxy.NoProxy, entry)
		}
	}
	return err
}

type secret struct{ Data map[string][]byte }

func (r *reader) readPullSecret(ctx context.Context) error {
	var pull secret
	err := r.required(ctx, secretsIn("openshift-config"), "pull-secret", &pull)
	r.install.PullSecret = config.Secret(pullsecret.Normalize(string(pull.Data[".dockerconfigjson"])))
	return err
}

func (r *reader) readNodes(ctx context.Context) error {
	if err := r.List(ctx, kube.Nodes, &r.nodes); err != nil {
		return readError(r.Client, kube.Nodes, "", err)
	}
	pool := r.install.ControlPlane
	if i := slices.IndexFunc(r.nodes, func(node kube.Node) bool { return node.Role() == config.RoleMaster }); i >= 0 {
		pool.Architecture = cmp.Or(pool.Architecture, r.nodes[i].Status.NodeInfo.Architecture)
	}
	if pool.Architecture == "" {
		return errors.New("no Node is labelled as a master, so the architecture is not known; set cpuArchitecture in " + config.NodesConfigFile)
	}
	if pool.Architecture = arch.OCI(pool.Architecture); (pool.Architecture == "ppc64le" || pool.Architecture == "s390x") && r.platform != "None" {
		return fmt.Errorf("architecture %s needs platform None, and Infrastructure cluster has %s; choose amd64 or arm64", pool.Architecture, r.platform)
	}
	return nil
}

func (r *reader) readIgnitionEndpoint(ctx context.Context) error {
	var stored secret
	var userData struct {
		Ignition struct {
			Config   struct{ Merge []struct{ Source string } }
			Security struct {
				TLS struct{ CertificateAuthorities []struct{ Source string } }
			}
		}
	}
	_, err := r.optional(ctx, secretsIn("openshift-machine-api"), "worker-user-data-managed", &stored)
	_ = json.Unmarshal(stored.Data["userData"], &userData) // without it, the service goes by the API's name
	if merge, cas := userData.Ignition.Config.Merge, userData.Ignition.Security.TLS.CertificateAuthorities; len(merge) > 0 && len(cas) > 0 {
		r.joining.IgnitionURL = merge[0].Source
		_, r.joining.IgnitionCA, _ = strings.Cut(cas[0].Source, ",")
	}
	return err
}
