package ignition

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// imageServicePort must be configured, though nothing listens there.
const imageServicePort = 8888

const (
	userHeaderFile = "/etc/bareboot/user.header"
	secretsFile    = "/etc/bareboot/secrets"
)

// variables is a file of NAME=value lines, which the scripts and podman take literally.
type variables map[string]string

// service is an assisted service, with the client that registers the manifests and the agents that call it.
type service struct {
	site       site.Site
	manifests  *ztp.Set
	address    netip.Addr
	infraEnvID string
	tokens     identity.Tokens
	// These add to the variables of our scripts, of the client and of the service.
	settings, clientEnv, serviceEnv variables
	// secrets adds to those that agent-gather masks.
	secrets []string
}

func (s service) part() Part {
	part := newPart("bareboot-agent.service", "bareboot-console.service", "bareboot-rendezvous.service", "bareboot-watch.service",
		"bareboot-netcheck.service", "bareboot-status.socket")
	part.addVariables("settings", s.scriptVariables(), s.settings)
	part.addVariables("service.env", s.serviceVariables(), s.serviceEnv)
	part.addVariables("client.env", s.clientVariables(), s.clientEnv)
	part.addVariables("agent.env", variables{"PULL_SECRET_TOKEN": s.tokens.Agent}, nil) // the agent's name for its token
	part.Files.Secret(userHeaderFile, []byte("Authorization: "+s.tokens.User+"\n"))
	part.Files.Secret("/etc/bareboot/agent.header", []byte("X-Secret-Key: "+s.tokens.Agent+"\n"))
	part.addStatusToken(s.tokens)
	secrets := append(redact.Of(s.manifests, s.site.Cluster.Fencing), s.secrets...)
	part.Files.Secret(secretsFile, []byte(strings.Join(secrets, "\n")+"\n"))
	return Compose(part, proxyPart(s.site, s.address), manifestsPart(s.manifests), hostsPart(s.site),
		wipeListPart(s.site.AllHosts(), object{}))
}

func (p *Part) addStatusToken(tokens identity.Tokens) {
	p.Files.Public("/etc/bareboot/status-token.sha256", fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(tokens.Status()))))
}

func (p *Part) addVariables(name string, values, more variables) {
	maps.Copy(values, more)
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if strings.ContainsAny(values[key], "\r\n\x00") {
			p.err = errors.Join(p.err, hint.Errorf("the value for %s on the hosts has a line break", key).WithHint("remove it"))
		}
		text = fmt.Appendf(text, "%s=%s\n", key, values[key])
	}
	p.Files.Secret("/etc/bareboot/"+name, text)
}

func (s service) url(port uint16) string {
	return "http://" + netip.AddrPortFrom(s.address, port).String() + "/"
}

// scriptVariables is what our own scripts read.
func (s service) scriptVariables() variables {
	payload, expected := s.site.Release, s.site.Cluster.HostCounts.Total()
	return variables{
		"CLUSTER":             s.site.Cluster.Domain(),
		"RELEASE_VERSION":     payload.Version.String(),
		"RELEASE_IMAGE":       payload.Image,
		"SERVICE_IMAGE":       payload.Components[release.ServiceImage],
		"AGENT_IMAGE":         payload.Components[release.AgentImage],
		"RENDEZVOUS_IP":       s.address.String(),
		"SERVICE_URL":         s.url(assisted.Port),
		"INFRA_ENV_ID":        s.infraEnvID,
		"HAS_OVERRIDES":       strconv.FormatBool(s.manifests.HasOverrides()),
		"EXPECTED_HOSTS":      strconv.Itoa(expected),
		"ALL_HOSTS_DESCRIBED": strconv.FormatBool(len(s.site.Hosts) >= expected),
	}
}

// clientVariables is the environment of agent-installer-client, which imposes every name.
func (s service) clientVariables() variables {
	env := variables{
		"SERVICE_BASE_URL": s.url(assisted.Port),
		"INFRA_ENV_ID":     s.infraEnvID,
		"USER_AUTH_TOKEN":  s.tokens.User,
		"AGENT_AUTH_TOKEN": s.tokens.User, // 4.17's name for it
		"IMAGE_TYPE_ISO":   "full-iso",

		"OPENSHIFT_INSTALL_RELEASE_IMAGE_MIRROR": s.site.Release.MirrorImage(s.site.Registry.Mirrors),
	}
	// The service refuses any other type on Oracle Cloud, and this one on s390x. It never sees the medium.
	if s.site.Cluster.ExternalProvider == "oci" {
		env["IMAGE_TYPE_ISO"] = "minimal-iso"
	}
	return env
}

// serviceVariables is the environment of assisted-service, which imposes every name.
func (s service) serviceVariables() variables {
	payload, mirrors := s.site.Release, s.site.Registry.Mirrors
	secret, _ := pullsecret.Parse(string(s.site.Registry.PullSecret)) // it was validated
	env := variables{
		// The defaults need Kubernetes and S3.
		"DEPLOY_TARGET": "onprem", "STORAGE": "filesystem",
		// As the image's start_db.sh sets the database up.
		"DB_HOST": "127.0.0.1", "DB_PORT": "5432", "DB_NAME": "installer", "DB_USER": "admin", "DB_PASS": "admin",

		"SERVICE_BASE_URL":       s.url(assisted.Port),
		"IMAGE_SERVICE_BASE_URL": s.url(imageServicePort),
		// The service, the orchestrator and the controller compare this literally.
		"INSTALL_INVOKER": "agent-installer",
		"AUTH_TYPE":       "none",
		"INFRA_ENV_ID":    s.infraEnvID,

		"AGENT_DOCKER_IMAGE": payload.Components[release.AgentImage],
		"INSTALLER_IMAGE":    payload.Components[release.OrchestratorImage],
		"CONTROLLER_IMAGE":   payload.Components[release.ControllerImage],
		"RELEASE_IMAGES":     s.releaseImages(),
		"OS_IMAGES":          s.osImages(),

		"HW_VALIDATOR_REQUIREMENTS":   s.hardwareRequirements(),
		"PUBLIC_CONTAINER_REGISTRIES": strings.Join(payload.PublicRegistries(secret, mirrors), ","),
		"ENABLE_SINGLE_NODE_DNSMASQ":  "true",

		"EPHEMERAL_INSTALLER_CLUSTER_TLS_CERTS_OVERRIDE_DIR": tlsDirectory,
		"OPENSHIFT_INSTALL_RELEASE_IMAGE_MIRROR":             payload.MirrorImage(mirrors),
		// Servers can take most of the default hour to reboot twice.
		"HOST_STAGE_WAITING_FOR_CONTROL_PLANE_TIMEOUT": "90m",
	}
	if payload.Version.HasAuth() {
		env["AUTH_TYPE"] = "agent-installer-local"
		env["EC_PUBLIC_KEY_PEM"] = s.tokens.PublicKey
	}
	// To skip a reboot, the installer grows the root to 1% of the disk, which on a large one covers the first partition.
	if day1.BootDiskStartMiB(s.site.Settings) > 0 {
		env["ENABLE_SKIP_MCO_REBOOT"] = "false"
	}
	if payload.Version.HasArbiter() {
		env["TNA_CLUSTERS_SUPPORT"] = "true"
	}
	if payload.Version.HasFencingSwitch() {
		env["TNF_CLUSTERS_SUPPORT"] = "true"
	}
	return env
}

type object = map[string]any

func listOfOne(entry object) string {
	text, _ := json.Marshal([]object{entry}) // it holds only strings and numbers
	return string(text)
}

func (s service) releaseImages() string {
	payload, architecture := s.site.Release, s.site.Cluster.Architecture
	all := []string{architecture}
	if payload.IsMulti {
		architecture, all = "multi", []string{"x86_64", "arm64", "ppc64le", "s390x"}
	}
	return listOfOne(object{
		"openshift_version": payload.Version.MajorMinor(), "version": payload.Version,
		"cpu_architecture": architecture, "cpu_architectures": all, "url": payload.Image,
	})
}

// osImages must have every field, though the service never fetches the ISO.
func (s service) osImages() string {
	payload := s.site.Release
	return listOfOne(object{
		"openshift_version": payload.Version.MajorMinor(),
		"cpu_architecture":  s.site.Cluster.Architecture,
		"url":               cmp.Or(payload.BaseISO.URL, s.url(imageServicePort)+"live.iso"),
		"version":           cmp.Or(payload.BaseISO.Build, payload.Version.String()),
	})
}

func (s service) hardwareRequirements() string {
	minimums := s.site.Settings.HardwareMinimums.WithDefaults(s.site.Release.Version)
	role := func(h config.Hardware, network object) object {
		entry := object{
			"cpu_cores": h.CPUCores, "ram_mib": h.MemoryMiB, "disk_size_gb": h.DiskGB, "installation_disk_speed_threshold_ms": 10,
		}
		maps.Copy(entry, network)
		return entry
	}
	network := func(latency, loss int) object {
		return object{"network_latency_threshold_ms": latency, "packet_loss_percentage": loss}
	}
	entry := object{
		"version": "default",
		"master":  role(minimums.Master, network(100, 0)),
		"worker":  role(minimums.Worker, network(1000, 10)),
		"sno":     role(minimums.SingleNode, nil),
	}
	if s.site.Release.Version.HasArbiterHardware() {
		entry["arbiter"] = role(minimums.Arbiter, network(1000, 0))
	}
	return listOfOne(entry)
}
