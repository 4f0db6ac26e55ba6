package main

import (
	"crypto/ecdsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

const caBundle = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"

// service holds what the service reads at startup.
type service struct {
	key      *ecdsa.PublicKey
	releases []map[string]any
	hardware map[string]requirement
	signers  map[string]string
}

type requirement struct {
	Cores int   `json:"cpu_cores"`
	RAM   int64 `json:"ram_mib"`
	Disk  int   `json:"disk_size_gb"`
}

func (s *service) readEnvironment() error {
	var errs []error
	for name, want := range map[string]string{
		"DEPLOY_TARGET": "onprem", "STORAGE": "filesystem", "INSTALL_INVOKER": "agent-installer",
		"DB_HOST": "127.0.0.1", "DB_PORT": "5432", "DB_NAME": "installer", "DB_USER": "admin", "DB_PASS": "admin",
	} {
		if os.Getenv(name) != want {
			errs = append(errs, fmt.Errorf("%s must be %s", name, want))
		}
	}
	for _, name := range []string{
		"SERVICE_BASE_URL", "IMAGE_SERVICE_BASE_URL", "INFRA_ENV_ID",
		"AGENT_DOCKER_IMAGE", "INSTALLER_IMAGE", "CONTROLLER_IMAGE",
	} {
		if os.Getenv(name) == "" {
			errs = append(errs, fmt.Errorf("%s is empty", name))
		}
	}
	var osImages []map[string]any
	_, bundleErr := os.Stat(caBundle)
	return errors.Join(append(errs, bundleErr, os.MkdirAll(manifestDir, 0o755),
		s.readKey(), s.readHardware(), s.readSigners(),
		readList("RELEASE_IMAGES", &s.releases, "openshift_version", "cpu_architecture", "url", "version"),
		readList("OS_IMAGES", &osImages, "openshift_version", "cpu_architecture", "url", "version"))...)
}

func readList(variable string, list *[]map[string]any, keys ...string) error {
	if err := json.Unmarshal([]byte(os.Getenv(variable)), list); err != nil || len(*list) == 0 {
		return fmt.Errorf("%s must be a non-empty JSON list", variable)
	}
	for _, key := range keys {
		if value := (*list)[0][key]; value == nil || value == "" {
			return fmt.Errorf("%s is missing %s", variable, key)
		}
	}
	return nil
}

func (s *service) readKey() error {
	switch kind := os.Getenv("AUTH_TYPE"); {
	case kind == "none":
		return nil
	case kind != "agent-installer-local" || !fakeRelease.checksTokens():
		return fmt.Errorf("invalid authenticator type %q", kind)
	}
	text, err := base64.StdEncoding.DecodeString(os.Getenv("EC_PUBLIC_KEY_PEM"))
	if err != nil {
		return err
	}
	s.key, err = jwt.ParseECPublicKeyFromPEM(text)
	return err
}

func (s *service) readHardware() error {
	var list []map[string]any
	if err := readList("HW_VALIDATOR_REQUIREMENTS", &list, "version", "master", "worker", "sno"); err != nil {
		return err
	}
	delete(list[0], "version")
	text, _ := json.Marshal(list[0])
	if err := json.Unmarshal(text, &s.hardware); err != nil {
		return err
	}
	for role, r := range s.hardware {
		if r.Cores <= 0 || r.RAM <= 0 || r.Disk <= 0 {
			return fmt.Errorf("the requirements for %s must be above 0", role)
		}
	}
	return nil
}

// readSigners is stricter than the real installer, which would silently generate its own signers.
func (s *service) readSigners() error {
	dir := os.Getenv("EPHEMERAL_INSTALLER_CLUSTER_TLS_CERTS_OVERRIDE_DIR")
	if isAddingNodes() {
		return nil
	}
	s.signers = map[string]string{}
	for _, name := range []string{
		"admin-kubeconfig", "kube-apiserver-lb", "kube-apiserver-localhost", "kube-apiserver-service-network",
	} {
		base := filepath.Join(dir, name+"-signer")
		certificate, _ := os.ReadFile(base + ".crt")
		key, _ := os.ReadFile(base + ".key")
		pair, err := tls.X509KeyPair(certificate, key)
		if err != nil {
			return fmt.Errorf("%s: %w", base, err)
		}
		block, _ := pem.Decode(key)
		if _, err := x509.ParsePKCS1PrivateKey(block.Bytes); err != nil || !pair.Leaf.IsCA {
			return fmt.Errorf("%s is not a CA with a PKCS#1 key", base)
		}
		s.signers[name+".crt"], s.signers[name+".key"] = string(certificate), string(key)
	}
	if hash, _ := os.ReadFile(filepath.Join(dir, "kubeadmin-password.hash")); len(hash) != 60 {
		return errors.New("kubeadmin-password.hash is not a bare bcrypt hash")
	}
	return nil
}

func isAddingNodes() bool { return strings.Contains(os.Getenv("SERVICE_BASE_URL"), "//127.0.0.1:") }

// checkPullSecret requires credentials for each registry that is not declared public.
func checkPullSecret(secret, releaseImage string) error {
	var parsed struct {
		Auths map[string]struct{ Auth []byte }
	}
	if json.Unmarshal([]byte(secret), &parsed) != nil || len(parsed.Auths) == 0 {
		return errors.New("pull secret must contain auths")
	}
	for registry, entry := range parsed.Auths {
		colons := strings.Count(string(entry.Auth), ":")
		if colons == 0 || colons > 1 && !fakeRelease.allowsColonInPassword() {
			return fmt.Errorf("the auth of %s is not user:password", registry)
		}
	}
	public := strings.Split(os.Getenv("PUBLIC_CONTAINER_REGISTRIES"), ",")
	for _, image := range []string{
		releaseImage, os.Getenv("AGENT_DOCKER_IMAGE"), os.Getenv("INSTALLER_IMAGE"), os.Getenv("CONTROLLER_IMAGE"),
		os.Getenv("OPENSHIFT_INSTALL_RELEASE_IMAGE_MIRROR"),
	} {
		registry, _, _ := strings.Cut(image, "/")
		if _, known := parsed.Auths[registry]; !known && image != "" && !slices.Contains(public, registry) {
			return fmt.Errorf("pull secret must contain auth for %q", registry)
		}
	}
	return nil
}

var (
	location = regexp.MustCompile(`(?m)^\s*location = ["'](.+?)["']`)
	// notCanonical matches a wildcard, a path whose first part is no registry, and what Docker Hub's names would complete.
	notCanonical = regexp.MustCompile(`^(\*|[^./:]+/|index\.docker\.io/|docker\.io/[^/]+$)`)
)

// checkMirrorNames is the installer's check of imageDigestSources, into which the service copies each location of registries.conf.
func checkMirrorNames(conf string) error {
	for _, match := range location.FindAllStringSubmatch(conf, -1) {
		if name := match[1]; notCanonical.MatchString(name) && !strings.HasPrefix(name, "localhost/") {
			return fmt.Errorf("imageDigestSources: invalid value %q: the repository provided is invalid", name)
		}
	}
	return nil
}
