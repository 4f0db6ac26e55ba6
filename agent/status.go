package agent

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Status polls the cluster of an asset directory once. A cluster that does not
// answer is not an error: its phase is [status.Unreachable].
func Status(ctx context.Context, dir string) (status.Report, error) {
	return install.Status(ctx, workflow.Options{Dir: dir})
}

// Access is what an administrator needs to log in to a cluster.
type Access struct {
	APIURL string `json:"apiURL"`
	// ConsoleURL is where the console will be, until an install has been followed to its end.
	ConsoleURL string `json:"consoleURL"`
	// Kubeconfig is an absolute path.
	Kubeconfig string        `json:"kubeconfig"`
	Username   string        `json:"username"`
	Password   config.Secret `json:"password"`
}

// Credentials returns the access to the cluster of an asset directory, without the network.
func Credentials(dir string) (Access, error) {
	state, err := monitor.ReadState(dir)
	if err != nil {
		return Access{}, err
	}
	kubeconfig, err := filepath.Abs(assetdir.Path(dir, assetdir.KubeconfigFile))
	return Access{
		APIURL:     "https://api." + state.Identity.Cluster + ":6443",
		ConsoleURL: cmp.Or(state.Install.ConsoleURL, "https://console-openshift-console.apps."+state.Identity.Cluster),
		Kubeconfig: kubeconfig,
		Username:   "kubeadmin",
		Password:   config.Secret(state.Identity.KubeadminPassword),
	}, err
}
