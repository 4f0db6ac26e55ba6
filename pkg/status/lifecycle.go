package status

// Server is a host as its BMC shows it.
type Server struct {
	Host string `json:"host"`
	// BMC is the URL. It is empty for a host that is booted by hand.
	BMC    string `json:"bmc,omitempty"`
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty"`
	Power  string `json:"power,omitempty"`
	// MAC is the host's MAC from the config that the BMC also lists. It is empty if the BMC lists none.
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
	// Wipe is nil unless disks of the server are wiped, beside any that it is installed on.
	Wipe *Wipe `json:"wipe,omitempty"`
}

// Wipe is what is to become of a server's disks, or has.
type Wipe struct {
	Disks []Disk `json:"disks"`
	// Kept describes each other disk, and says why.
	Kept []string `json:"kept,omitempty"`
}

// Disk is one to wipe.
type Disk struct {
	// ID is its serial number, or else its WWN.
	ID string `json:"id"`
	// Bytes is 0 if the BMC does not list the disk.
	Bytes int64 `json:"bytes,omitempty"`
	// Result is the host's own report, once there is one.
	Result string `json:"result,omitempty"`
}

// Outcome is the result of a Check.
type Outcome string

// The outcomes. Only CheckFailed stops an install.
const (
	CheckPassed  Outcome = "passed"
	CheckWarning Outcome = "warning"
	CheckFailed  Outcome = "failed"
	// CheckInconclusive means that this machine could not find out. A skipped check has no result at all.
	CheckInconclusive Outcome = "not checked"
	// NotChecked is another name for CheckInconclusive.
	NotChecked Outcome = CheckInconclusive
)

// Check is one result of the preflight.
type Check struct {
	// ID is the id by which the check can be skipped.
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
	// StepConfigure comes only where the files have labels, operators or post-install/.
	StepConfigure Step = "configure"

	StepPowerOff Step = "power-off"
	// StepWipe takes the place of StepPowerOff where the disks are wiped.
	StepWipe Step = "wipe"
	// StepArchive moves the identity and auth/ to .bareboot/destroyed/.
	StepArchive Step = "set-aside"
)

// StepSetAside is the former name of StepArchive.
//
// Deprecated: Use [StepArchive].
const StepSetAside Step = StepArchive
