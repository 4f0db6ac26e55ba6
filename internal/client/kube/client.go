// Package kube reads a cluster's Kubernetes API into small types, and applies objects.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with auth-provider: oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

// Client talks to one cluster.
type Client struct {
	// Server is the API's URL.
	Server string
	// UsesLogin is set for a token, which expires, in place of a certificate.
	UsesLogin bool
	// Logger, if set, gets a Debug record for each request.
	Logger *slog.Logger

	rest    rest.Interface
	dynamic dynamic.Interface
	dialer  dialer
	// anonymous reaches the same server, and has no credentials.
	anonymous *rest.Config
}

// Open reads a kubeconfig file.
func Open(path string) (*Client, error) {
	return Connect(&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}, &clientcmd.ConfigOverrides{})
}

// Connect reads kubeconfig files by kubectl's rules.
func Connect(rules *clientcmd.ClientConfigLoadingRules, overrides *clientcmd.ConfigOverrides) (*Client, error) {
	merged, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*merged, "", overrides, rules).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if config.Timeout == 0 {
		config.Timeout = 10 * time.Second
	}
	c := &Client{
		Server:    config.Host,
		UsesLogin: config.BearerToken+config.BearerTokenFile != "" || config.ExecProvider != nil || config.AuthProvider != nil,
	}
	if server, err := url.Parse(config.Host); err == nil {
		c.dialer.name = server.Hostname()
	}
	c.dialer.lookup = net.DefaultResolver.LookupHost
	config.Dial = c.dialer.dial
	c.anonymous = rest.AnonymousClientConfig(config)
	config.QPS = -1
	config.UserAgent = "bareboot"
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return httplog.Transport(netcause.Transport(next), func() *slog.Logger { return c.Logger })
	})
	config = dynamic.ConfigFor(config)
	config.GroupVersion = &schema.GroupVersion{}
	c.rest, err = rest.UnversionedRESTClientFor(config)
	c.dynamic = dynamic.New(c.rest)
	return c, err
}

// Resource is a kind of object, in a namespace if it has one.
type Resource struct{ Group, Version, Plural, Namespace string }

// The resources that more than one workflow reads.
var (
	ClusterVersions  = Resource{"config.openshift.io", "v1", "clusterversions", ""}
	ClusterOperators = Resource{"config.openshift.io", "v1", "clusteroperators", ""}
	Nodes            = Resource{"", "v1", "nodes", ""}
)

// ConfigMaps returns those of a namespace.
func ConfigMaps(namespace string) Resource { return Resource{"", "v1", "configmaps", namespace} }

func (c *Client) resource(r Resource) dynamic.ResourceInterface {
	kind := schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Plural}
	return c.dynamic.Resource(kind).Namespace(r.Namespace)
}

// Get decodes an object. It reports false, with no error, if there is none.
func (c *Client) Get(ctx context.Context, r Resource, name string, into any) (bool, error) {
	object, err := c.resource(r).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, convert(object, into)
}

// List decodes all objects into a slice. A resource that the cluster lacks has none.
func (c *Client) List(ctx context.Context, r Resource, into any) error {
	list, err := c.resource(r).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return convert(list.Items, into)
}

// Approve approves a CertificateSigningRequest, unless it has changed since it was read.
func (c *Client) Approve(ctx context.Context, r Resource, request Metadata) error {
	type object = map[string]any
	approved := object{"type": "Approved", "status": "True", "reason": "BarebootApprove", "message": "Approved by bareboot node-image"}
	patch, err := json.Marshal(object{
		"metadata": object{"resourceVersion": request.ResourceVersion},
		"status":   object{"conditions": []object{approved}},
	})
	if err != nil {
		return err
	}
	_, err = c.resource(r).Patch(ctx, request.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "approval")
	return err
}

func convert(from, into any) error {
	text, err := json.Marshal(from)
	return errors.Join(err, json.Unmarshal(text, into))
}

// Cause says why a call failed. A certificate or credential that does not match means another cluster.
func Cause(err error) (kind netcause.Kind, text string) {
	if apierrors.IsUnauthorized(err) {
		return netcause.TLS, "it refuses the kubeconfig's credentials, so it may be another cluster's"
	}
	kind, text = netcause.Of(err)
	if fallback, ok := errors.AsType[fallbackError](err); ok {
		return kind, fallback.Error()
	}
	if kind == netcause.TLS {
		text += ", so it may have another cluster's identity"
	}
	return kind, text
}
