package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"
)

type client struct{ caller }

func runClient() error {
	token := os.Getenv("USER_AUTH_TOKEN")
	if !fakeRelease.hasPersonas() {
		token = os.Getenv("AGENT_AUTH_TOKEN")
	}
	c := client{caller{strings.TrimSuffix(os.Getenv("SERVICE_BASE_URL"), "/") + apiPath, "Authorization", token}}
	var subcommand func([]cluster) error
	switch os.Args[len(os.Args)-1] {
	case "registerCluster":
		subcommand = c.registerCluster
	case "registerInfraEnv":
		subcommand = c.registerInfraEnv
	case "configure":
		subcommand = c.configure
	case "importCluster":
		subcommand = c.importCluster
	default:
		return errors.New("unknown subcommand")
	}
	var clusters []cluster
	if err := c.call(http.MethodGet, "/clusters", nil, &clusters); err != nil {
		return err
	}
	return subcommand(clusters)
}

// manifest has the fields that the fake reads from manifests of any kind.
type manifest struct {
	Metadata   struct{ Labels, Annotations map[string]string }
	StringData map[string]string
	Spec       struct {
		ClusterName, BaseDomain, ReleaseImage, CPUArchitecture string
		AdditionalTrustBundle, PlatformType, APIVIP            string
		APIVIPs                                                []string
		External                                               struct{ PlatformName string }
		ProvisionRequirements                                  struct{ ControlPlaneAgents int }
		NMStateConfigLabelSelector                             struct{ MatchLabels map[string]string }
	}
}

func readManifest(name string, into *manifest) error {
	text, err := os.ReadFile("/manifests/" + name + ".yaml")
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, into)
}

// The real client writes this file, and fails if it cannot.
func writeClientConfig() error { return os.WriteFile("/etc/assisted/client_config", nil, 0o644) }

func (c client) registerCluster(clusters []cluster) error {
	var deployment, install, imageSet, secret manifest
	if err := errors.Join(
		readManifest("cluster-deployment", &deployment),
		readManifest("agent-cluster-install", &install),
		readManifest("cluster-image-set", &imageSet),
		readManifest("pull-secret", &secret),
	); err != nil {
		return err
	}
	if err := fakeRelease.checkPlatform(install); err != nil {
		return err
	}
	wanted := registration{PullSecret: secret.StringData[".dockerconfigjson"], cluster: cluster{
		Name: deployment.Spec.ClusterName, BaseDomain: deployment.Spec.BaseDomain,
		ControlPlane: install.Spec.ProvisionRequirements.ControlPlaneAgents, ReleaseImage: imageSet.Spec.ReleaseImage,
	}}
	if len(clusters) > 0 && !fakeRelease.resumesRegistration() {
		return nil
	}
	if len(clusters) == 0 {
		clusters = make([]cluster, 1)
		if err := inspectRelease(wanted.ReleaseImage, wanted.PullSecret); err != nil {
			return err
		}
		if err := c.call(http.MethodPost, "/clusters", wanted, &clusters[0]); err != nil {
			return err
		}
	}
	if overrides, has := install.Metadata.Annotations["agent-install.openshift.io/install-config-overrides"]; has {
		if err := c.call(http.MethodPatch, "/clusters/"+clusters[0].ID+"/install-config", overrides, nil); err != nil {
			return err
		}
	}
	extra, _ := filepath.Glob("/extra-manifests/*.y*ml")
	for _, file := range extra {
		if err := c.call(http.MethodPost, "/clusters/"+clusters[0].ID+"/manifests", file, nil); err != nil {
			return err
		}
	}
	return writeClientConfig()
}

var mirrorTable = regexp.MustCompile(
	`(?s)\[\[registry\]\].*?location = ["'](.+?)["'].*?\[\[registry\.mirror\]\]\s*location = ["'](.+?)["']`)

// inspectRelease needs what the real client's oc needs: the mirrors, the CA bundle and the pull secret.
func inspectRelease(image, pullSecret string) error {
	conf, _ := os.ReadFile("/etc/containers/registries.conf")
	for _, table := range mirrorTable.FindAllStringSubmatch(string(conf), -1) {
		if rest, ok := strings.CutPrefix(image, table[1]); ok {
			image = table[2] + rest
			break
		}
	}
	registry, path, _ := strings.Cut(image, "/")
	bundle, err := os.ReadFile(caBundle)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	http.DefaultTransport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	var secret struct {
		Auths map[string]struct{ Auth string }
	}
	_ = json.Unmarshal([]byte(pullSecret), &secret)
	c := caller{"https://" + registry, "Authorization", "Basic " + secret.Auths[registry].Auth}
	return c.call(http.MethodGet, "/v2/"+strings.Replace(path, "@", "/manifests/", 1), nil, nil)
}

func (c client) registerInfraEnv(clusters []cluster) error {
	var existing []infraEnv
	if err := c.call(http.MethodGet, "/infra-envs", nil, &existing); err != nil || len(existing) > 0 {
		return err
	}
	if len(clusters) != 1 {
		return fmt.Errorf("found %d clusters, expected one", len(clusters))
	}
	var env, secret, network manifest
	if err := errors.Join(readManifest("infraenv", &env), readManifest("pull-secret", &secret)); err != nil {
		return err
	}
	var install manifest
	_ = readManifest("agent-cluster-install", &install) // there is none when adding nodes
	isFull := os.Getenv("IMAGE_TYPE_ISO") != "minimal-iso"
	switch {
	case len(env.Spec.AdditionalTrustBundle) > 65535:
		return errors.New("the trust bundle is over 65535 characters")
	case isFull && install.Spec.External.PlatformName == "oci", !isFull && env.Spec.CPUArchitecture == "s390x":
		return errors.New("that type of image is not allowed on this platform or architecture")
	}
	isStatic := readManifest("nmstateconfig", &network) == nil
	labels := network.Metadata.Labels
	if isStatic && (len(labels) == 0 || !maps.Equal(labels, env.Spec.NMStateConfigLabelSelector.MatchLabels)) {
		return errors.New("infraEnv and nmStateConfig labels do not match")
	}
	wanted := infraEnv{ClusterID: clusters[0].ID, Architecture: env.Spec.CPUArchitecture, StaticNetwork: isStatic}
	return errors.Join(c.call(http.MethodPost, "/infra-envs", wanted, nil), writeClientConfig())
}

// importCluster adds a cluster on every run, as the real one does.
func (c client) importCluster([]cluster) error {
	if os.Getenv("CLUSTER_ID") == "" || !strings.HasPrefix(os.Getenv("CLUSTER_API_VIP_DNS_NAME"), "api.") {
		return errors.New("CLUSTER_ID or CLUSTER_API_VIP_DNS_NAME is missing")
	}
	if err := c.call(http.MethodPost, "/clusters/import", cluster{Name: os.Getenv("CLUSTER_NAME")}, nil); err != nil {
		return err
	}
	if endpoint, err := os.ReadFile("/clusterconfig/worker-ignition-endpoint.json"); err == nil {
		log.Printf("the Ignition endpoint is %.80s", endpoint)
	}
	_, err := os.Stat("/clusterconfig/import-cluster-config.json")
	return err
}
