// Package addnodes adds hosts to a running cluster: it builds their image, boots them, and follows them in.
package addnodes

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/internal/workflow/image"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// passwordFile has the password of core at the hosts' consoles.
const passwordFile = "node-password"

// Request says which hosts are added to which cluster.
type Request struct {
	workflow.Options
	Single   config.SingleNode
	Registry Registry
	// Connect is called once the files are known to be valid.
	Connect func() (*kube.Client, error)
	// OnSteps, if set, gets what the user must do when the host is a master.
	OnSteps func([]Step)
}

// connect also reaches the API from a machine that does not ask the site's own DNS server. TLS verifies the name either way.
func (r Request) connect() (*kube.Client, error) {
	client, err := r.Connect()
	if err != nil {
		return nil, err
	}
	spec, _ := workflow.LoadLeniently(workflow.Options{Dir: r.Dir}).Inputs.Spec() // the directory may have no install
	if spec.Server().HasDNS {
		client.FallBackOn(sitefiles.APIAddresses(spec))
	}
	return client, nil
}

// Registry is how this machine reads the release, beyond what the cluster knows.
type Registry struct {
	Credentials pullsecret.Secret
	CABundle    []byte
	Insecure    bool
}

// Output says which files Create writes.
type Output struct {
	// Name replaces node.<arch>.iso.
	Name string
	PXE  bool
	// Report has report.json written after a success too.
	Report bool
	// DescribeError words a failure for report.json.
	DescribeError func(error) string
}

// Create writes the ISO or the PXE files, and returns their paths.
func Create(ctx context.Context, request Request, output Output) ([]string, error) {
	request.Options = request.WithDefaults()
	if name := output.Name; name != "" {
		if _, err := os.Lstat(assetdir.Path(request.Dir, name)); err == nil || !filepath.IsLocal(name) {
			return nil, hint.Errorf("%s exists already, or is outside the directory", option.OutputName.Is(name)).
				WithHint("choose another name")
		}
	}
	assets, nodes, err := workflow.LoadNodes(request.Options, request.Single)
	if err != nil {
		return nil, err
	}
	record := newReport()
	paths, err := create(ctx, request, output, assets, nodes, record)
	if (output.Report || err != nil) && ctx.Err() == nil {
		err = cmp.Or(err, record.write(ctx, request.Options, err, output.DescribeError))
	}
	return paths, err
}

func create(
	ctx context.Context, request Request, output Output, assets workflow.Assets, nodes site.Spec, record *report,
) ([]string, error) {
	defer record.endStage()
	record.beginStage("add-nodes-cluster-inspection", "Gathering information from the cluster")
	target, err := readCluster(ctx, request, assets, nodes, nil)
	if err != nil {
		return nil, err
	}
	record.beginStage("create-manifest", "Reading the release and creating the manifests")
	recipe, err := newRecipe(ctx, request, assets, target)
	if err != nil {
		return nil, err
	}
	if configure.HasLabels(nodes.Settings) {
		assets.Infof("The image carries no labels: " +
			"`bareboot node-image monitor` or `bareboot cluster configure` sets them once a node has joined")
	}
	record.beginStage("generate-iso", "Generating the boot media")
	if output.PXE {
		return recipe.WritePXE(ctx, "")
	}
	return recipe.WriteISO(ctx, output.Name)
}

// cluster is the one that hosts are added to.
type cluster struct {
	site.RunningCluster
	spec   site.Spec
	client *kube.Client
}

// readCluster refuses a name or address that a Node has, unless that Node is one of the hosts that this directory booted.
func readCluster(ctx context.Context, request Request, assets workflow.Assets, nodes site.Spec, booted []assetdir.HostID) (cluster, error) {
	client, err := request.connect()
	if err != nil {
		return cluster{}, err
	}
	spec, running, err := site.FromCluster(ctx, client, nodes, assets.Logger)
	if err != nil {
		return cluster{}, err
	}
	if running.ControlPlane != nil {
		if err := checkReplacement(request, running, spec.Hosts[0], len(booted) > 0); err != nil {
			return cluster{}, err
		}
	}
	nodeUsing := map[string]string{}
	for _, node := range running.Nodes {
		if slices.ContainsFunc(booted, func(host assetdir.HostID) bool { return monitor.IsHost(monitor.DescribeNode(node), host) }) {
			continue
		}
		nodeUsing[node.Metadata.Name] = node.Metadata.Name
		for _, address := range node.Status.Addresses {
			nodeUsing[address.Address] = node.Metadata.Name
		}
		for _, address := range site.ParseAddresses(node.IPs()) {
			nodeUsing[address.String()] = node.Metadata.Name
		}
	}
	if conflicts := assets.Inputs.Conflicts(nodeUsing); len(conflicts) > 0 {
		return cluster{}, &config.Error{Diagnostics: conflicts}
	}
	return cluster{running, spec, client}, nil
}

// newRecipe resolves the release that the cluster runs. Its image leaves the install's identity and release.lock alone.
func newRecipe(ctx context.Context, request Request, assets workflow.Assets, target cluster) (image.Recipe, error) {
	client, err := assets.NewClient(target.spec)
	if err != nil {
		return image.Recipe{}, err
	}
	maps.Copy(client.Secret, request.Registry.Credentials)
	client.CABundle = slices.Concat(client.CABundle, []byte("\n"), request.Registry.CABundle)
	client.Insecure = request.Registry.Insecure
	resolved, err := assets.ResolveNamed(ctx, client, target.spec, target.ReleaseImage)
	if err != nil {
		return image.Recipe{}, err
	}
	assets.WarnAboutRelease(resolved)
	explainSettings(assets.Options, target)

	s := resolved.Site
	network, err := ignition.Network(ctx, s.Hosts)
	if err != nil {
		return image.Recipe{}, err
	}
	compose := func(dir *assetdir.Dir) (ignition.Part, identity.Tokens, error) {
		nodes := &dir.State.Nodes
		if err := ensureTokens(nodes, target.ID, s.Release.Version, time.Now()); err != nil {
			return ignition.Part{}, identity.Tokens{}, err
		}
		nodes.Cluster = s.Cluster.Domain()
		nodes.Version = s.Release.Version
		nodes.Hosts = site.IDs(s.Hosts)
		nodes.IsFromFlags = request.Single.MACAddress != ""
		assets.Infof("The image expires at %s", nodes.Tokens.Expiry.Format(time.RFC3339))
		addNodes := ignition.AddNodes(s, target.RunningCluster, *nodes, assets.ServiceEnv())
		err := dir.Write(passwordFile, []byte(nodes.Tokens.ConsolePassword()+"\n"), assetdir.Secret)
		return ignition.Compose(ignition.Base(s), network, addNodes), nodes.Tokens, err
	}
	return image.Recipe{Assets: assets, Site: resolved, Prefix: "node", Compose: compose}, nil
}

// ensureTokens keeps tokens that have a day left or that a booted host uses, so that its image can still be served and followed.
func ensureTokens(nodes *assetdir.Nodes, clusterID string, release version.Version, now time.Time) error {
	const lifetime, minimumLeft = 48 * time.Hour, 24 * time.Hour
	left := nodes.Tokens.Expiry.Sub(now)
	isInUse := left > 0 && len(nodes.Rollout.Holders("")) > 0
	isUsable := nodes.ClusterID == clusterID && nodes.Tokens.Check() == nil && !nodes.Tokens.RefusedBy(release)
	if isUsable && (left >= minimumLeft || isInUse) {
		return nil
	}
	nodes.ClusterID = clusterID
	nodes.InfraEnvID = uuid.NewString()
	tokens, err := identity.NewTokens(nodes.InfraEnvID, now.UTC().Add(lifetime).Truncate(time.Second))
	nodes.Tokens = tokens
	return err
}
