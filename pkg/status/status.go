// Package status describes the progress of an install. None of its types holds a secret.
//
// A [Report] is the result of one poll of a cluster: its [Phase], its hosts, and the checks that
// fail. An [Error] is a wait that failed or timed out. A [Server] is a host as its BMC shows it, a
// [Check] is a result of the preflight, and a [Step] is a part of provisioning. Package agent
// returns these, and the command line prints them with --output json.
//
// # Compatibility
//
// Exported names, JSON keys and the values of constants stay. Later versions may add fields and
// values, so give a switch a default case. Messages, remedies and other free text may change.
package status

import (
	"strings"
	"time"
)

// Phase is a part of an install.
type Phase string

// The phases, in their order.
const (
	// Unreachable means that neither the rendezvous host nor Kubernetes answers.
	Unreachable Phase = "unreachable"
	// Waiting lasts until every host has booted and passed its checks.
	Waiting Phase = "waiting"
	// Installing lasts until the control plane runs on its own.
	Installing Phase = "installing"
	// Bootstrapped lasts until the cluster has its version.
	Bootstrapped Phase = "bootstrapped"
	// Settling lasts until no operator is changing.
	Settling  Phase = "settling"
	Installed Phase = "installed"
	// Failed is final: the hosts must boot the image again.
	Failed Phase = "failed"
)

// Report is the result of one poll of a cluster.
type Report struct {
	Cluster string `json:"cluster"`
	Phase   Phase  `json:"phase"`
	// Status is the assisted service's status of the cluster, while the service answers.
	Status string `json:"status,omitempty"`
	// Info says what the install is doing or waiting for, or why it failed.
	Info    string `json:"info"`
	Percent int    `json:"percent,omitempty"`
	// Problems holds what is wrong with the cluster as a whole, or with the connection to it.
	Problems   []Problem `json:"problems,omitempty"`
	Hosts      []Host    `json:"hosts"`
	ConsoleURL string    `json:"consoleURL,omitempty"`
}

// Missing is the Status of a host that is expected and has not appeared.
const Missing = "missing"

// Unknown is the Status of a host whose install has begun, while nothing answers that could tell more.
const Unknown = "unknown"

// Host is a server of the cluster.
type Host struct {
	Name string `json:"name"`
	Role string `json:"role,omitempty"`
	// Status is Missing, Unknown, the service's status of the host, or later its Node's: ready or not-ready.
	Status       string    `json:"status"`
	Info         string    `json:"info,omitempty"`
	Stage        string    `json:"stage,omitempty"`
	Percent      int       `json:"percent,omitempty"`
	IsRendezvous bool      `json:"rendezvous,omitempty"`
	MACs         []string  `json:"macs,omitempty"`
	Addresses    []string  `json:"addresses,omitempty"`
	Problems     []Problem `json:"problems,omitempty"`
}

// Problem is a failing check.
type Problem struct {
	ID string `json:"id"`
	// Message may end in a list, such as a host's disks, with an indented line for each item.
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// String returns the message and the remedy.
func (p Problem) String() string {
	if p.Remedy == "" {
		return p.Message
	}
	if strings.Contains(p.Message, "\n") {
		return p.Message + "\nTo repair: " + p.Remedy
	}
	return p.Message + "; " + p.Remedy
}

// Event is something that the assisted service recorded.
type Event struct {
	Time time.Time `json:"time"`
	// Severity is info, warning, error or critical. An error does not mean that the install has failed.
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

// Error is a wait that ended without success.
type Error struct {
	// Reached is the furthest phase that was seen before it.
	Reached Phase
	// Report is the result of the last poll.
	Report Report
	Reason string
	// Err is the cause, if there is one, such as context.DeadlineExceeded.
	Err error
}

// Error returns the reason.
func (e *Error) Error() string { return e.Reason }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }
