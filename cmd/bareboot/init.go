package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/workflow/initialize"
)

func (a *app) initialize() *cobra.Command {
	var r initialize.Request
	command := &cobra.Command{
		Use:   "init",
		Short: "Write all config files from a sheet of hosts, for one cluster or many",
		Long: `Write install-config.yaml, agent-config.yaml, bmc.yaml and bareboot.yaml from a sheet of hosts.
With a cluster column, each cluster gets a directory of its own. Without a sheet, it is a single node.

It reads each server's NICs and disks from its BMC, and changes no server. A column of the sheet
beats a flag. On a terminal it asks for what is missing.

After an edit of the sheet, run it again, without the flags: it updates the files that it wrote,
and leaves alone those that you have changed, and those of a cluster whose hosts were booted.`,
		Example: `  bareboot init --name ocp --domain example.com --hosts hosts.csv \
    --release 4.20 --pull-secret pull-secret.json --ssh-key id_ed25519.pub \
    --api-vip 192.168.111.5 --ingress-vip 192.168.111.6

  # A directory for each cluster of the sheet. It asks for the rest.
  bareboot init --hosts sites.xlsx --dir sites

  # A single node of OKD, which gets this address by DHCP.
  bareboot init --name sno --domain example.com --ip 192.168.111.20/24 \
    --release 4.20-okd --ssh-key id_ed25519.pub`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return a.runInit(command, &r) },
	}
	initFlags(command.Flags(), &r)
	return withFlags(command, a.resolveFlags, a.outputFlag)
}

func initFlags(flags *pflag.FlagSet, r *initialize.Request) {
	sheetFlags(flags, &r.Request)
	installSheetFlags(flags, &r.Request)
	flags.Lookup("prefix-length").Usage = "the prefix `length` of addresses that have none"
	flags.StringVar(&r.Name, "name", "", "the cluster's `name`")
	flags.StringVar(&r.Domain, "domain", "", "the base `domain`, such as example.com")
	flags.StringVar(&r.PullSecretFile, "pull-secret", "", "the `file` with the pull secret; OKD and --site-server need none")
	flags.StringVar(&r.SSHKeyFile, "ssh-key", "", "the `file` with the public SSH key for the hosts")
	flags.StringSliceVar(&r.APIVIPs, "api-vip", nil, "a free IP `address` of the hosts' subnet, for the API")
	flags.StringSliceVar(&r.IngressVIPs, "ingress-vip", nil, "a free IP `address` of the hosts' subnet, for the applications")
	flags.StringVar(&r.Platform, "platform", "", "the `platform`: none for hosts behind your own load balancer (default: by the hosts)")
	flags.StringVar(&r.NodeIP, "ip", "", "without a sheet, the single node's `address` with its prefix length")
	flags.StringVar(&r.NodeMAC, "mac-address", "", "without a sheet, the single node's `MAC`; it makes the address static")
	flags.StringArrayVar(&r.Mirrors, "mirror", nil, "have the hosts read a registry or repository from its mirror, as `SOURCE=MIRROR`")
	flags.StringVar(&r.RegistryCAFile, "certificate-authority", "", "have the hosts trust the CAs in this PEM `file`, such as the mirror's")
	flags.StringVar(&r.SiteServer, "site-server", "", "this machine's IP `address`, to serve --bundle, DNS and NTP to the hosts")
	flags.BoolVar(&r.Rediscover, "rediscover", false, "read the BMCs again whose rows have not changed")
	flags.BoolVar(&r.Force, "force", false, "replace all files that you have changed, and keep a copy of each")
	flags.StringSliceVar(&r.UpdateBooted, "update-booted", nil, "update the cluster with this `name` although its hosts were booted")
}

func (a *app) runInit(command *cobra.Command, r *initialize.Request) error {
	r.IsGiven = givenIn(command)
	r.IsInteractive = isTerminal(os.Stdin) && isTerminal(os.Stderr) && !a.out.isJSON()
	form := &initForm{flags: command.Flags()}
	for {
		result, err := initialize.Run(command.Context(), a.options, *r)
		if err == nil {
			return a.printInitialized(command, result)
		}
		missing, isMissing := errors.AsType[*initialize.MissingError](err)
		if !isMissing || !r.IsInteractive {
			return err
		}
		if err := form.ask(command.Context(), missing); err != nil {
			return err
		}
	}
}

func (a *app) printInitialized(command *cobra.Command, result initialize.Result) error {
	if result.HasClusters {
		a.warnIfPassed(command, "beside a cluster column", "name")
	}
	a.askToConfirm(result.Confirm)
	lines := slices.Clone(result.Files)
	if result.HasClusters {
		rows := [][]string{{"CLUSTER", "HOSTS", "FILES"}}
		for _, cluster := range result.Clusters {
			rows = append(rows, []string{cluster.Name, strconv.Itoa(cluster.Hosts), string(cluster.Outcome)})
		}
		lines = a.out.table(rows)
	} else if len(lines) == 0 {
		lines = []string{"No file has changed."}
	}
	next := a.commandAfterInit(result)
	return a.out.locations(struct {
		initialize.Result
		Next string `json:"next"`
	}{result, next}, append(lines, "", "Next: "+next)...)
}

var plainPath = regexp.MustCompile(`^[\w./:\\-]+$`)

// commandAfterInit builds images if no BMC could boot them.
func (a *app) commandAfterInit(result initialize.Result) string {
	family, product := "agent", "image"
	if result.HasClusters {
		family = "fleet"
	}
	if slices.ContainsFunc(result.Clusters, func(cluster initialize.Cluster) bool { return cluster.BMCs > 0 }) {
		product = "cluster"
	}
	line := "bareboot " + family + " create " + product
	switch dir := filepath.Clean(a.options.Dir); {
	case dir == ".":
		return line
	case plainPath.MatchString(dir):
		return line + " --dir " + dir
	default:
		return line + ` --dir "` + dir + `"`
	}
}
