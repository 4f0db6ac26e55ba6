package main

import (
	"errors"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// kubeFlags adds the flags by which oc chooses a cluster and a user.
func (n *nodeApp) kubeFlags(all *pflag.FlagSet) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&n.kubeconfig, "kubeconfig", "",
		"the kubeconfig `file` (default: KUBECONFIG, then auth/kubeconfig, then ~/.kube/config)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// As in oc, --certificate-authority is for the registry, and there is no basic authentication.
	names.ClusterOverrideFlags.CertificateAuthority.LongName = ""
	names.AuthOverrideFlags.Username.LongName = ""
	names.AuthOverrideFlags.Password.LongName = ""
	clientcmd.BindOverrideFlags(&n.overrides, flags, names)
	hideIgnored(flags, "namespace") // every request names its own
	flags.VisitAll(func(flag *pflag.Flag) { _ = flags.SetAnnotation(flag.Name, isKubeFlag, nil) })
	all.AddFlagSet(flags)
}

func (n *nodeApp) connect() (*kube.Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = n.kubeconfig
	rules.MigrationRules = nil
	own := assetdir.Path(n.options.Dir, assetdir.KubeconfigFile)
	if _, err := os.Stat(own); err == nil && n.kubeconfig == "" && os.Getenv("KUBECONFIG") == "" {
		rules.ExplicitPath = own
	}
	client, err := kube.Connect(rules, &n.overrides)
	if clientcmd.IsEmptyConfig(errors.Unwrap(err)) {
		return nil, hint.New("no kubeconfig was found", "pass --kubeconfig, set KUBECONFIG, or use the --dir of the install")
	}
	if err != nil {
		return nil, err
	}
	client.Logger = n.options.Logger
	return client, nil
}
