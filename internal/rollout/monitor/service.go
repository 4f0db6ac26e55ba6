package monitor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	preparationProblem  = "preparation"
	tooManyHostsProblem = "too-many-hosts"
	// patience is far more than a slow rendezvous host needs for its next step.
	patience = 5 * time.Minute
)

func (m *Install) describeService(ctx context.Context, report *status.Report, cluster *assisted.Cluster) {
	if cluster == nil {
		m.describeRegistration(ctx, report)
		return
	}
	m.unregisteredSince = time.Time{}
	report.Status, report.Percent = cluster.Status, cluster.Progress.Percent
	if slices.Contains([]string{"insufficient", "pending-for-input", "ready"}, cluster.Status) {
		m.describeWait(ctx, report, cluster)
		return
	}
	m.readySince = time.Time{}
	var hosts []status.Host
	for _, host := range cluster.Hosts {
		hosts = append(hosts, describeHost(host))
	}
	report.Hosts = m.withMissing(hosts)
	report.Phase, report.Info = status.Installing, cluster.StatusInfo
	if cluster.Status == "error" || cluster.Status == "cancelled" {
		report.Phase, report.Info = status.Failed, failureOf(cluster)
	}
}

// hasLasted reports whether a state has held for longer than a slow host explains. since keeps its start.
func (m *Install) hasLasted(since *time.Time, holds bool) bool {
	if !holds {
		*since = time.Time{}
	} else if since.IsZero() {
		*since = m.now()
	}
	return holds && m.now().Sub(*since) > patience
}

// describeRegistration is for a service without a cluster. It keeps nothing of one that it refused.
func (m *Install) describeRegistration(ctx context.Context, report *status.Report) {
	m.readySince = time.Time{}
	report.Phase, report.Info = status.Waiting, "The service is up. Waiting for the rendezvous host to register the cluster"
	report.Hosts = m.withMissing(nil)
	m.readScreens(ctx, report.Hosts)
	m.addScreens(report)
	isLate := m.hasLasted(&m.unregisteredSince, true)
	if !m.rendezvousScreen().isRead() {
		report.Info += ". If the service refuses that, only the host's console has the reason"
	}
	if isLate && len(report.Problems) == 0 {
		report.Problems = []status.Problem{{
			ID: "not-registered", Message: "The service has been up for minutes, and has no cluster",
			Remedy: "the rendezvous host's console says what it waits for",
		}}
	}
}

// describeWait is for a cluster whose install has not been asked for.
func (m *Install) describeWait(ctx context.Context, report *status.Report, cluster *assisted.Cluster) {
	report.Phase = status.Waiting
	m.diagnose(report, cluster)
	m.readScreens(ctx, report.Hosts)
	screen := m.rendezvousScreen()
	add := func(id, message, remedy string) {
		report.Problems = append(report.Problems, status.Problem{ID: id, Message: message, Remedy: remedy})
	}
	present, expected := len(cluster.Hosts), m.State.Install.HostCount
	if present == 0 {
		if reason := m.Service.InfraEnvRefusal(ctx); reason != "" {
			report.Problems = append(report.Problems, refusal("The rendezvous host", "infra-env", reason))
		}
	}
	if present > expected {
		add(tooManyHostsProblem, fmt.Sprintf("%d hosts have booted the image, and the cluster has %d", present, expected),
			"power off the others and restart the rendezvous host; or, to keep them, raise the workers' replicas"+apply)
	}
	hasFailed := cluster.Preparation.Status == "failed"
	if hasFailed {
		add(preparationProblem, "The preparation failed: "+oneLine(cluster.Preparation.Reason),
			"the rendezvous host tries a few times; if the reason is in the config, correct it and boot a new image")
	}
	m.addScreens(report)

	report.Info = m.obstacle(*report, cluster)
	isLate := m.hasLasted(&m.readySince, report.Info == "")
	switch line := screen.containing(gaveUp); {
	case line != "" && cluster.Status == "ready":
		_, reason, _ := strings.Cut(line, gaveUp+": ")
		report.Phase, report.Problems = status.Failed, nil
		report.Info = "The preparation failed, and is not tried again: " + cmp.Or(cluster.Preparation.Reason, reason)
	case report.Info != "":
	case isLate && hasFailed && !screen.isRead():
		report.Phase, report.Problems = status.Failed, nil
		report.Info = "The preparation failed, and is not tried again: " + cluster.Preparation.Reason
	default:
		report.Info = "The checks have passed. Waiting for the rendezvous host to ask for the install"
		// The image's hints can differ from the directory's.
		if line := screen.containing("Failed to update host"); line != "" {
			report.Info = "Waiting for the rendezvous host to apply roles and disk hints. Its last try: " + line
		}
		if isLate && len(report.Problems) == 0 {
			add("not-requested", "The cluster has been ready for minutes, and the rendezvous host has not asked for the install",
				"its console says what it waits for")
		}
	}
}

// diagnose lists the hosts, with their problems and the cluster's.
func (m *Install) diagnose(report *status.Report, cluster *assisted.Cluster) {
	hosts := make([]status.Host, len(cluster.Hosts))
	serials := map[string]string{}
	var lacks pending
	isComplete := len(hosts) >= m.State.Install.HostCount
	sieve := m.settling.newSieve(cluster, m.now())
	for i, reported := range cluster.Hosts {
		inventory := reported.Inventory()
		host := describeHostWith(reported, inventory)
		expected, _ := m.described(host)
		lacksRole := expected.Role != "" && expected.Role != host.Role
		sieve.sift(&host, reported, lacksRole)
		host.Problems = append(diskProblems(inventory, m.State.Install.HintsOf(expected)), host.Problems...)
		if has(host.Problems, diskHintProblem) && host.Status == "known" {
			host.Info = "It has no disk to install on" // the service calls it ready
		}
		if len(host.MACs) > 0 {
			serials[host.MACs[0]] = inventory.System.Serial
		}
		hosts[i], lacks.roles, isComplete = host, lacks.roles || lacksRole, isComplete && host.Status != "discovering"
	}
	report.Hosts = m.withMissing(hosts)
	m.explainStrangers(report.Hosts, serials)
	if cluster.Status == "ready" {
		return
	}
	// Until all hosts are there, the cluster's checks fail for that reason alone.
	report.Problems = sieve.keep("", lacks, slices.DeleteFunc(problemsOf(cluster.Validations), func(p status.Problem) bool {
		return p.ID == "all-hosts-are-ready-to-install" || p.ID == "sufficient-masters-count" && !isComplete
	}))
}

// obstacle says what keeps the rendezvous host from asking for the install, or "". The service's `ready` knows little of that.
func (m *Install) obstacle(report status.Report, cluster *assisted.Cluster) string {
	var diskless, missing []string
	for _, host := range report.Hosts {
		if has(host.Problems, diskHintProblem) {
			diskless = append(diskless, host.Name)
		}
		if host.Status == status.Missing && len(host.MACs) > 0 {
			missing = append(missing, host.Name)
		}
	}
	isReported := func(p status.Problem) bool { return strings.HasPrefix(p.ID, "console/") }
	switch present, expected := len(cluster.Hosts), m.State.Install.HostCount; {
	case has(report.Problems, registrationProblem):
		return "Waiting for the rendezvous host to complete the registration"
	case present == 0 && !m.rendezvousScreen().isRead():
		return fmt.Sprintf("Waiting for hosts: 0 of %d have reported. If that lasts, the rendezvous host's console says why", expected)
	case present < expected:
		return fmt.Sprintf("Waiting for hosts: %d of %d have reported", present, expected)
	case present > expected:
		return "The install cannot start: too many hosts have booted the image"
	case len(diskless) > 0:
		return "The install cannot start: the disk hints fit no disk of " + someOf(diskless)
	case cluster.Status != "ready":
		return "Waiting for the checks of the hosts and the cluster to pass"
	case len(missing) > 0:
		return "The install cannot start: no host has reported a MAC of " + someOf(missing)
	case slices.ContainsFunc(report.Problems, isReported):
		return "The checks have passed, but the rendezvous host reports a problem"
	}
	return m.rendezvousScreen().containing("install is on hold")
}

func someOf(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// failureOf finds the cause, which only the host that failed first has.
func failureOf(cluster *assisted.Cluster) string {
	var causes []string
	for _, host := range cluster.Hosts {
		if host.Status == "error" && !strings.Contains(host.StatusInfo, "part of a cluster that failed") {
			causes = append(causes, fmt.Sprintf("host %s: %s", describeHost(host).Name, host.StatusInfo))
		}
	}
	slices.Sort(causes)
	if cluster.Status == "cancelled" {
		return strings.Join(append([]string{"The install was cancelled: " + cluster.StatusInfo}, causes...), "; ")
	}
	return "The install failed: " + cmp.Or(strings.Join(causes, "; "), cluster.StatusInfo)
}
