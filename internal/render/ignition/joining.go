package ignition

import (
	"encoding/json"
	"errors"
)

// Joining is the running cluster that the hosts are added to.
type Joining struct {
	ID, Name, APIHost     string
	UserManagedNetworking bool
	// IgnitionURL serves the workers' config, under a CA in base64. Both may be empty.
	IgnitionURL, IgnitionCA string
	// Chrony is the workers' chrony.conf, if they have their own.
	Chrony []byte
	FIPS   bool
}

// addJoining adds what agent-installer-client imports the cluster from.
func (s *System) addJoining(files Files) error {
	j := s.Joining
	if j == nil {
		return nil
	}
	if len(j.Chrony) > 0 {
		files.public("/etc/chrony.conf", j.Chrony)
	}
	add := func(name string, value object) error {
		text, err := json.MarshalIndent(value, "", "  ")
		files.public("/etc/assisted/clusterconfig/"+name, text)
		return err
	}
	err := add("import-cluster-config.json", object{"networking": object{"userManagedNetworking": j.UserManagedNetworking}})
	if j.IgnitionURL != "" {
		err = errors.Join(err, add("worker-ignition-endpoint.json", object{"url": j.IgnitionURL, "ca_certificate": j.IgnitionCA}))
	}
	return err
}
