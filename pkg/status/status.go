// Package status describes how far an install has come. It holds no secret.
package status

import "time"

// Phase is a part of an install. They are listed in their order.
type Phase string

// The phases.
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

// Report is one look at a cluster.
type Report struct {
	Cluster string `json:"cluster"`
	Phase   Phase  `json:"phase"`
	// Status is the assisted service's word for the cluster, while that answers.
	Status string `json:"status,omitempty"`
	// Info says what the install is doing or waiting for, or why it failed.
	Info    string `json:"info"`
	Percent int    `json:"percent,omitempty"`
	// Problems holds what is wrong with the cluster as a whole, or with the way to it.
	Problems   []Problem `json:"problems,omitempty"`
	Hosts      []Host    `json:"hosts"`
	ConsoleURL string    `json:"consoleURL,omitempty"`
}

// Missing is the Status of a host that is expected and has not appeared.
const Missing = "missing"

// Host is a server of the cluster.
type Host struct {
	Name string `json:"name"`
	Role string `json:"role,omitempty"`
	// Status is Missing, the service's word for the host, or later its Node's: ready or not-ready.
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
	ID      string `json:"id"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// String returns the message and the remedy.
func (p Problem) String() string {
	if p.Remedy == "" {
		return p.Message
	}
	return p.Message + "; " + p.Remedy
}

// Event is something that the assisted service recorded.
type Event struct {
	Time time.Time `json:"time"`
	// Severity is info, warning, error or critical. It is no verdict on the install.
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

// Error is a wait that ended without success.
type Error struct {
	// Reached is the furthest phase that was seen before it.
	Reached Phase
	// Report is the last look.
	Report Report
	Reason string
	// Err is the cause, if there is one, such as context.DeadlineExceeded.
	Err error
}

// Error returns the reason.
func (e *Error) Error() string { return e.Reason }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }
