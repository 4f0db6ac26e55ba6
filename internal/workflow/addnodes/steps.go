package addnodes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
)

// Step is a part of replacing a master. The user does it: surgery on etcd that cannot be tested is not automated.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

func (r Request) showSteps(steps []Step) {
	if r.OnSteps != nil {
		r.OnSteps(steps)
	}
}

const (
	inEtcd     = "oc -n " + site.EtcdNamespace + " "
	inMachines = "oc -n " + site.MachineNamespace + " "
)

func setOverrides(value string) string {
	return `oc patch etcd cluster --type merge -p '{"spec":{"unsupportedConfigOverrides":` + value + `}}'`
}

// survivor returns a master that is Ready, and is not the host itself.
func (r replacement) survivor() string {
	for _, node := range r.alive {
		if node.Role() == config.RoleMaster && !r.isHost(node) {
			return node.Metadata.Name
		}
	}
	return "NODE"
}

func (r replacement) etcdctl(arguments string) string {
	return inEtcd + "exec etcd-" + r.survivor() + " -c etcdctl -- etcdctl " + arguments
}

// stepsBefore leaves out what the cluster shows to be done.
func (r replacement) stepsBefore() []Step {
	node, member := r.former()
	steps := []Step{{"Back etcd up, and copy the backup off the node.", []string{
		"oc debug node/" + r.survivor() + " -- chroot /host /usr/local/bin/cluster-backup.sh /home/core/backup",
	}}}
	if node != "" {
		steps = append(steps, Step{Text: "Make sure that " + node + " is dead, and keep it off: a Node that is not Ready may return."})
	}
	list := r.etcdctl("member list -w table")
	switch {
	case member != "":
		steps = append(steps, Step{
			fmt.Sprintf("If the list still has member %s at %s, and it is the unhealthy one, remove it.", member, r.Members[member]),
			[]string{list, r.etcdctl("endpoint health"), r.etcdctl("member remove " + member)},
		})
	case len(r.Members) == 0:
		steps = append(steps, Step{"If the list has the dead member, remove it by its id.", []string{list, r.etcdctl("member remove ID")}})
	}
	steps = append(steps, Step{"Turn the quorum guard off, so that the operator goes on with a member less.", []string{
		setOverrides(`{"useUnsupportedUnsafeNonHANonProductionUnstableEtcd":true}`),
	}})
	if machine, exists := r.formerMachine(node); exists {
		steps = append(steps, machineStep(machine))
	}
	secrets := slices.Clone(r.StaleSecrets)
	if node != "" {
		steps = append(steps, Step{"Delete the Node.", []string{"oc delete node " + node + " --ignore-not-found"}})
		secrets = append(secrets, site.EtcdSecrets(node)...)
	}
	if slices.Sort(secrets); len(secrets) > 0 {
		steps = append(steps, Step{"Delete the old certificates. The operator makes them again while their Node exists.", []string{
			inEtcd + "delete secret " + strings.Join(slices.Compact(secrets), " ") + " --ignore-not-found",
		}})
	}
	return steps
}

// formerMachine returns that of the dead Node, or else one whose Node is gone.
func (r replacement) formerMachine(node string) (site.Machine, bool) {
	for _, machine := range r.Machines {
		isItsNode := func(each kube.Node) bool { return each.Metadata.Name == machine.Node }
		isGone := machine.Node != "" && !slices.ContainsFunc(slices.Concat(r.alive, r.dead), isItsNode)
		if node != "" && machine.Node == node || node == "" && isGone {
			return machine, true
		}
	}
	return site.Machine{}, false
}

func machineStep(machine site.Machine) Step {
	step := Step{"Save the Machine as a model, and delete it.", []string{
		inMachines + "get machine " + machine.Name + " -o yaml >machine.yaml", inMachines + "delete machine " + machine.Name,
	}}
	if host := machine.BareMetalHost; host != "" {
		step.Text = "Save the Machine and its BareMetalHost as models, and delete them. That may make Ironic erase the old server."
		step.Commands = slices.Insert(step.Commands, 1,
			inMachines+"get baremetalhost "+host+" -o yaml >host.yaml", inMachines+"delete baremetalhost "+host)
	}
	return step
}

func bootStep(host site.Host) Step {
	return Step{"Boot " + host.Label() + " from the image, and approve its two CSRs.", []string{
		"bareboot node-image monitor " + string(option.Approve),
	}}
}

func (r replacement) stepsAfter() (steps []Step) {
	// One running Machine of a master is how the operator decides that the cluster uses them.
	if slices.ContainsFunc(r.Machines, func(machine site.Machine) bool { return machine.IsRunning }) {
		steps = append(steps, Step{Text: "This cluster uses Machines, so " + r.host.Label() + " joins etcd only once it has " +
			"a master's Machine whose status has its address. " +
			"On bare metal, create that and an externally provisioned BareMetalHost, and link both to the Node."})
	}
	return append(steps,
		Step{"Wait until its member is started, and is no learner.", []string{r.etcdctl("member list -w table")}},
		Step{"Turn the quorum guard on again.", []string{setOverrides("null")}},
	)
}
