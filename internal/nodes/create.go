package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/build"
	"github.com/bareboot/bareboot/internal/kube"
	"github.com/bareboot/bareboot/internal/provision"
	"github.com/bareboot/bareboot/internal/watch"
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
	if _, err = join(ctx, request, plan, record, nil); err == nil {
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

// join completes a plan from the cluster. The hosts with the given MACs may have joined already.
func join(ctx context.Context, request Request, plan *build.Plan, record *report, launched map[string]assetdir.Launch) (client *kube.Client, err error) {
	var found *cluster
	err = record.stage("add-nodes-cluster-inspection", "Gathering information from the cluster", func() error {
		if client, err = request.Connect(); err != nil {
			return err
		}
		if found, err = inspect(ctx, client, plan.Logger, plan.Nodes); err != nil {
			return err
		}
		if conflicts := plan.Conflicts(namesOf(found.nodes, plan.Hosts, launched)); len(conflicts) > 0 {
			return &config.Error{Diagnostics: conflicts}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return client, record.stage("create-manifest", "Reading the release and creating the manifests", func() error {
		return plan.Join(ctx, &found.install, &found.joining, found.releaseImage, request.Registry)
	})
}

// namesOf gives each Node's name by all its names and addresses.
func namesOf(nodes []kube.Node, hosts []config.Host, launched map[string]assetdir.Launch) map[string]string {
	names := map[string]string{}
	for _, node := range nodes {
		if slices.ContainsFunc(hosts, func(host config.Host) bool {
			_, isOurs := launched[host.MACs()[0]]
			return isOurs && watch.IsHost(watch.DescribeNode(node), build.DescribeHost(host))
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
	state, err := assetdir.ReadState(plan.Dir)
	if err != nil {
		return status.Report{}, err
	}
	client, err := join(ctx, request, plan, &report{}, state.Nodes.Rollout.Launches)
	if err != nil {
		return status.Report{}, err
	}
	run := provision.New(plan, boot)
	defer run.Close()
	return run.Nodes(ctx, func(ctx context.Context, onLook func(status.Report, []status.Event) error) (status.Report, error) {
		monitor, err := NewMonitor(plan.Options, client, nil, approve)
		if err != nil {
			return status.Report{}, err
		}
		monitor.targets = slices.DeleteFunc(monitor.targets, func(t *target) bool { return run.IsUnbooted(t.MACs[0]) })
		return monitor.Wait(ctx, onLook)
	})
}

// report is report.json, in the format of `oc adm node-image create`.
type report struct {
	ID          string    `json:"id"`
	Description string    `json:"description,omitempty"`
	Start       time.Time `json:"start_time"`
	End         time.Time `json:"end_time"`
	Stages      []report  `json:"stages,omitempty"`
	Result      *result   `json:"result,omitempty"`
}

type result struct {
	ExitCode int    `json:"exit_code"`
	Message  string `json:"error_message,omitempty"`
	Detail   string `json:"detailed_error_message,omitempty"`
}

func (r *report) stage(id, description string, work func() error) error {
	stage := report{ID: id, Description: description, Start: time.Now().UTC()}
	err := work()
	stage.End = time.Now().UTC()
	r.Stages = append(r.Stages, stage)
	return err
}

func (r *report) write(ctx context.Context, options build.Options, failure error) error {
	r.End, r.Result = time.Now().UTC(), &result{}
	if failure != nil {
		r.Result = &result{1, strings.SplitN(failure.Error(), "\n", 2)[0], failure.Error()}
	}
	text, err := json.MarshalIndent(r, "", "  ")
	dir, openErr := build.OpenDir(ctx, options)
	if err := errors.Join(err, openErr); err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Write("report.json", append(text, '\n'), assetdir.Public); err != nil {
		return err
	}
	return dir.Commit()
}
