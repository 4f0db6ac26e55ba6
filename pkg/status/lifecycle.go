package status

// Server is a host as its BMC shows it.
type Server struct {
	Host string `json:"host"`
	// BMC is the URL. It is empty for a host that is booted by hand.
	BMC    string `json:"bmc,omitempty"`
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty"`
	Power  string `json:"power,omitempty"`
	// MAC is the one of the config that the BMC lists too. It is empty if the BMC lists none.
	MAC string `json:"mac,omitempty"`
	// Cluster is the one that the server is booted for, or powered off from.
	Cluster string `json:"cluster,omitempty"`
	// Disk says which disk a boot will erase.
	Disk string `json:"disk,omitempty"`
	// Verdict is "allowed", "refused" or "left alone", and Reason says why. Both are empty if the BMC could not be read.
	Verdict string `json:"verdict,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Result says what was done, or Error why it was not.
	Result string `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Outcome is the result of a Check.
type Outcome string

// The outcomes. Only CheckFailed stops an install.
const (
	CheckPassed  Outcome = "passed"
	CheckWarning Outcome = "warning"
	CheckFailed  Outcome = "failed"
	// NotChecked means that this machine could not find out.
	NotChecked Outcome = "not checked"
)

// Check is one finding of the preflight.
type Check struct {
	// ID is what skips it.
	ID      string  `json:"id"`
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	Remedy  string  `json:"remedy,omitempty"`
}

// Step is a part of a cluster's lifecycle.
type Step string

// The steps of provisioning, then those of deprovisioning, in their order.
const (
	StepPreflight Step = "preflight"
	StepServe     Step = "serve"
	StepBoot      Step = "boot"
	StepBootstrap Step = "bootstrap"
	StepInstall   Step = "install"

	StepPowerOff Step = "power-off"
	StepSetAside Step = "set-aside"
)
