package addnodes

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/build"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Request is all that says which image to build.
type Request struct {
	build.Options
	Single   config.SingleNode
	Registry build.Registry
	// Connect is called once the files are known to be sound.
	Connect func() (*kube.Client, error)
	// OutputName replaces node.<arch>.iso.
	OutputName string
	PXE        bool
	// Report has report.json written after a success too.
	Report bool
}

// Create writes the ISO or the PXE files, and returns their paths.
func Create(ctx context.Context, request Request) (paths []string, err error) {
	request.Options = request.WithDefaults()
	if name := request.OutputName; name != "" {
		if _, err := os.Lstat(assetdir.Path(request.Dir, name)); err == nil || !filepath.IsLocal(name) {
			return nil, fmt.Errorf("--output-name %s exists already, or is outside the directory; choose another name", name)
		}
	}
	plan, err := build.ReadNodes(request.Options, request.Single)
	if err != nil {
		return nil, err
	}
	record := &report{ID: "report-addnodes-" + time.Now().UTC().Format("200601021504"), Start: time.Now().UTC()}
	if _, _, err = join(ctx, request, plan, record, func(assetdir.HostID) bool { return false }); err == nil {
		err = record.stage("generate-iso", "Generating the boot media", func() (err error) {
			paths, err = plan.NodeFiles(ctx, request.OutputName, request.PXE)
			return err
		})
	}
	if (request.Report || err != nil) && ctx.Err() == nil {
		err = cmp.Or(err, record.write(ctx, request.Options, err))
	}
	return paths, err
}

// join completes a plan from the cluster. The hosts that this directory has booted may have joined already.
func join(ctx context.Context, request Request, plan *build.Plan, record *report, wasBooted func(assetdir.HostID) bool) (client *kube.Client, found *cluster, err error) {
	err = record.stage("add-nodes-cluster-inspection", "Gathering information from the cluster", func() error {
		if client, err = request.Connect(); err != nil {
			return err
		}
		if found, err = inspect(ctx, client, plan.Logger, plan.Nodes); err != nil {
			return err
		}
		if conflicts := plan.Conflicts(namesOf(found.nodes, plan.Hosts, wasBooted)); len(conflicts) > 0 {
			return &config.Error{Diagnostics: conflicts}
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return client, found, record.stage("create-manifest", "Reading the release and creating the manifests", func() error {
		return plan.Join(ctx, &found.install, &found.joining, found.releaseImage, request.Registry)
	})
}

// namesOf gives each Node's name by all its names and addresses.
func namesOf(nodes []kube.Node, hosts []config.Host, wasBooted func(assetdir.HostID) bool) map[string]string {
	names := map[string]string{}
	for _, node := range nodes {
		if slices.ContainsFunc(hosts, func(host config.Host) bool {
			described := build.DescribeHost(host)
			return wasBooted(described) && monitor.IsHost(monitor.DescribeNode(node), described)
		}) {
			continue
		}
		names[node.Metadata.Name] = node.Metadata.Name
		for _, address := range node.Status.Addresses {
			names[tidyAddress(address.Address)] = node.Metadata.Name
		}
	}
	return names
}

func tidyAddress(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().String()
	}
	return text
}

// Boot serves the image, boots the hosts, follows them in, and ejects each in time.
func Boot(ctx context.Context, request Request, boot provision.Options, approve bool) (status.Report, error) {
	plan, err := build.ReadNodes(request.Options, request.Single)
	if err != nil {
		return status.Report{}, err
	}
	run, err := provision.New(plan, boot)
	if err != nil {
		return status.Report{}, err
	}
	defer run.Close()
	client, found, err := join(ctx, request, plan, &report{}, run.WasBooted)
	if err != nil {
		return status.Report{}, err
	}
	if err := checkFollowable(ctx, plan, client); err != nil {
		return status.Report{}, err
	}
	return run.Nodes(ctx, provision.Joining{
		Cluster: assetdir.Cluster{Name: strings.TrimPrefix(found.joining.APIHost, "api."), ID: found.joining.ID},
		Nodes: func(ctx context.Context) (nodes []kube.Node, err error) {
			err = client.List(ctx, kube.Nodes, &nodes)
			return nodes, readError(client, kube.Nodes, "", err)
		},
		NewMonitor: func() (provision.Monitor, error) {
			monitor, err := NewMonitor(plan.Options, client, nil, approve)
			if err != nil {
				return nil, err
			}
			monitor.isServing = true
			return monitor, nil
		},
	})
}

// checkFollowable refuses, while that is harmless, a host that could not be followed.
func checkFollowable(ctx context.Context, plan *build.Plan, client *kube.Client) error {
	if err := client.List(ctx, signingRequests, new([]csr)); err != nil {
		return readError(client, signingRequests, "", err)
	}
	for _, host := range plan.Hosts {
		if host.Hostname == "" && len(host.StaticAddresses()) == 0 {
			return fmt.Errorf("the host with %s has neither a hostname nor a static address, so it could not be followed; give it one", host.MACs()[0])
		}
	}
	return nil
}
