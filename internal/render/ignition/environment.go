package ignition

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/pkg/config"
)

// variables is a file of NAME=value lines, which the scripts and podman take literally.
type variables map[string]string

func (f Files) variables(name string, values variables) error {
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if strings.ContainsAny(values[key], "\r\n\x00") {
			return fmt.Errorf("the value for %s on the hosts has a line break; remove it", key)
		}
		text = fmt.Appendf(text, "%s=%s\n", key, values[key])
	}
	f.secret("/etc/bareboot/"+name, text)
	return nil
}

func (s *System) addEnvironment(files Files) error {
	return errors.Join(
		files.variables("settings", s.settings()),
		files.variables("service.env", s.serviceVariables()),
		files.variables("client.env", s.clientVariables()),
		// The agent's name for its token.
		files.variables("agent.env", variables{"PULL_SECRET_TOKEN": s.Identity.Tokens.Agent}),
	)
}

func (s *System) url(port uint16) string {
	return "http://" + netip.AddrPortFrom(s.Rendezvous, port).String() + "/"
}

// settings is what our own scripts read.
func (s *System) settings() variables {
	expected := s.Manifests.HostCounts().Total()
	settings := variables{
		"CLUSTER":                 s.Identity.Cluster,
		"RELEASE_VERSION":         s.Release.Version.String(),
		"RELEASE_IMAGE":           s.Release.Image,
		"SERVICE_IMAGE":           s.Release.Components[release.ServiceImage],
		"AGENT_IMAGE":             s.Release.Components[release.AgentImage],
		"RENDEZVOUS_IP":           s.Rendezvous.String(),
		"SERVICE_URL":             s.url(8090),
		"INFRA_ENV_ID":            s.Identity.InfraEnvID,
		"HAS_OVERRIDES":           strconv.FormatBool(s.Manifests.HasOverrides()),
		"EXPECTED_HOSTS":          strconv.Itoa(expected),
		"ALL_HOSTS_DESCRIBED":     strconv.FormatBool(len(s.Config.Hosts) >= expected),
		"CERTIFICATES_VALID_FROM": strconv.FormatInt(s.Identity.ValidFrom.Unix(), 10),
	}
	if s.Joining != nil {
		maps.Copy(settings, variables{
			"WORKFLOW": "addnodes", "TOKENS_EXPIRE": strconv.FormatInt(s.Identity.Tokens.Expiry.Unix(), 10),
			"CERTIFICATES_VALID_FROM": "0",
		})
	}
	return settings
}

// clientVariables is the environment of agent-installer-client, which imposes every name.
func (s *System) clientVariables() variables {
	env := variables{
		"SERVICE_BASE_URL": s.url(8090),
		"INFRA_ENV_ID":     s.Identity.InfraEnvID,
		"USER_AUTH_TOKEN":  s.Identity.Tokens.User,
		"AGENT_AUTH_TOKEN": s.Identity.Tokens.User, // 4.17's name for it
		"IMAGE_TYPE_ISO":   "full-iso",
		"WORKFLOW_TYPE":    "install",

		"OPENSHIFT_INSTALL_RELEASE_IMAGE_MIRROR": s.Release.MirrorImage(s.Manifests.Mirrors),
	}
	// The service refuses any other type on Oracle Cloud, and this one on s390x. It never sees the medium.
	if s.Manifests.ExternalPlatformName() == "oci" {
		env["IMAGE_TYPE_ISO"] = "minimal-iso"
	}
	if j := s.Joining; j != nil {
		maps.Copy(env, variables{"WORKFLOW_TYPE": "addnodes", "CLUSTER_ID": j.ID, "CLUSTER_NAME": j.Name, "CLUSTER_API_VIP_DNS_NAME": j.APIHost})
	}
	return env
}

// serviceVariables is the environment of assisted-service, which imposes every name.
func (s *System) serviceVariables() variables {
	secret, _ := pullsecret.Parse(s.Manifests.PullSecret()) // it was validated
	env := variables{
		// The defaults need Kubernetes and S3.
		"DEPLOY_TARGET": "onprem", "STORAGE": "filesystem",
		// As the image's start_db.sh sets the database up.
		"DB_HOST": "127.0.0.1", "DB_PORT": "5432", "DB_NAME": "installer", "DB_USER": "admin", "DB_PASS": "admin",
		"SERVICE_BASE_URL": s.url(8090),
		// It must be set, though nothing listens there.
		"IMAGE_SERVICE_BASE_URL": s.url(8888),
		// The service, the orchestrator and the controller compare this literally.
		"INSTALL_INVOKER": "agent-installer",
		"AUTH_TYPE":       "none",
		"INFRA_ENV_ID":    s.Identity.InfraEnvID,

		"AGENT_DOCKER_IMAGE": s.Release.Components[release.AgentImage],
		"INSTALLER_IMAGE":    s.Release.Components[release.OrchestratorImage],
		"CONTROLLER_IMAGE":   s.Release.Components[release.ControllerImage],
		"RELEASE_IMAGES":     s.releaseImages(),
		"OS_IMAGES":          s.osImages(),

		"HW_VALIDATOR_REQUIREMENTS":   s.hardwareRequirements(),
		"PUBLIC_CONTAINER_REGISTRIES": strings.Join(s.Release.PublicRegistries(secret, s.Manifests.Mirrors), ","),
		"ENABLE_SINGLE_NODE_DNSMASQ":  "true",

		"EPHEMERAL_INSTALLER_CLUSTER_TLS_CERTS_OVERRIDE_DIR": tlsFolder,
		"OPENSHIFT_INSTALL_RELEASE_IMAGE_MIRROR":             s.Release.MirrorImage(s.Manifests.Mirrors),
		// Servers can take most of the default hour to reboot twice.
		"HOST_STAGE_WAITING_FOR_CONTROL_PLANE_TIMEOUT": "90m",
	}
	v := s.Release.Version
	if v.HasAuth() {
		env["AUTH_TYPE"], env["EC_PUBLIC_KEY_PEM"] = "agent-installer-local", s.Identity.Tokens.PublicKey
	}
	if v.HasArbiter() {
		env["TNA_CLUSTERS_SUPPORT"] = "true"
	}
	if v.HasFencingSwitch() {
		env["TNF_CLUSTERS_SUPPORT"] = "true"
	}
	maps.Copy(env, s.ServiceEnv)
	return env
}

type object = map[string]any

func listOfOne(entry object) string {
	text, _ := json.Marshal([]object{entry}) // it holds only strings and numbers
	return string(text)
}

func (s *System) releaseImages() string {
	architecture, all := s.Manifests.Architecture(), []string{s.Manifests.Architecture()}
	if s.Release.IsMulti {
		architecture, all = "multi", []string{"x86_64", "arm64", "ppc64le", "s390x"}
	}
	return listOfOne(object{
		"openshift_version": s.Release.Version.MajorMinor(), "version": s.Release.Version,
		"cpu_architecture": architecture, "cpu_architectures": all, "url": s.Release.Image,
	})
}

// osImages must have every field, though the service never fetches the ISO.
func (s *System) osImages() string {
	return listOfOne(object{
		"openshift_version": s.Release.Version.MajorMinor(), "cpu_architecture": s.Manifests.Architecture(),
		"url": cmp.Or(s.Release.BaseISO.URL, s.url(8888)+"live.iso"), "version": cmp.Or(s.Release.BaseISO.Build, s.Release.Version.String()),
	})
}

func (s *System) hardwareRequirements() string {
	minimums := s.Config.Settings.HardwareMinimums.WithDefaults(s.Release.Version)
	role := func(h config.Hardware, network object) object {
		entry := object{"cpu_cores": h.CPUCores, "ram_mib": h.MemoryMiB, "disk_size_gb": h.DiskGB, "installation_disk_speed_threshold_ms": 10}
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
	if s.Release.Version.HasArbiterHardware() {
		entry["arbiter"] = role(minimums.Arbiter, network(1000, 0))
	}
	return listOfOne(entry)
}
