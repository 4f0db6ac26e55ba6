package ignition

import (
	"encoding/json"
	"errors"
	"net/netip"
	"strconv"

	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

const clusterConfigDirectory = "/etc/assisted/clusterconfig"

// AddNodes is the part that joins hosts to a running cluster. Each host runs a service of its own.
// The variables of serviceEnv are added to that service's.
func AddNodes(s site.Site, cluster site.RunningCluster, nodes assetdir.Nodes, serviceEnv map[string]string) Part {
	assisted := service{
		site: s, manifests: manifests.ForHosts(s), address: netip.MustParseAddr("127.0.0.1"),
		infraEnvID: nodes.InfraEnvID, tokens: nodes.Tokens,
		settings: variables{
			"WORKFLOW":                "addnodes",
			"TOKENS_EXPIRE":           strconv.FormatInt(nodes.Tokens.Expiry.Unix(), 10),
			"CERTIFICATES_VALID_FROM": "0",
		},
		clientEnv: variables{
			"WORKFLOW_TYPE":            "addnodes",
			"CLUSTER_ID":               cluster.ID,
			"CLUSTER_NAME":             s.Cluster.Name,
			"CLUSTER_API_VIP_DNS_NAME": "api." + s.Cluster.Domain(),
		},
		serviceEnv: serviceEnv,
		secrets:    []string{nodes.Tokens.ConsolePassword()},
	}
	part := Compose(assisted.part(), runningClusterPart(cluster))
	// A host sets it itself: a salted hash would change the image at every build.
	part.Files.Secret("/etc/bareboot/password", []byte(nodes.Tokens.ConsolePassword()))
	return part
}

// runningClusterPart has what agent-installer-client imports the cluster from, and the workers' time servers.
func runningClusterPart(cluster site.RunningCluster) Part {
	part := newPart()
	add := func(name string, value object) {
		text, err := json.MarshalIndent(value, "", "  ")
		part.Files.Public(clusterConfigDirectory+"/"+name, text)
		part.err = errors.Join(part.err, err)
	}
	add("import-cluster-config.json", object{"networking": object{"userManagedNetworking": cluster.UserManagedNetworking}})
	if cluster.IgnitionURL != "" {
		add("worker-ignition-endpoint.json", object{"url": cluster.IgnitionURL, "ca_certificate": cluster.IgnitionCA})
	}
	if len(cluster.Chrony) > 0 {
		part.Files.Public(chronyFile, cluster.Chrony)
	}
	return part
}
