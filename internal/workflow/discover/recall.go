package discover

import (
	"path/filepath"
	"reflect"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/option"
)

// Gives reports whether the user has set an option, even to zero.
func (r *Request) Gives(name option.Name) bool { return r.IsGiven != nil && r.IsGiven(name) }

// Exchange gives an option that was left out its value of the last `init`, and notes one that was given.
func Exchange[T any](r *Request, name option.Name, given, noted *T) {
	if reflect.ValueOf(*given).IsZero() && !r.Gives(name) {
		*given = *noted
	}
	*noted = *given
}

// ExchangeNetwork is Exchange for each option of the Network.
func (r *Request) ExchangeNetwork(answers *assetdir.Answers) {
	Exchange(r, option.Gateway, &r.Gateway, &answers.Gateway)
	Exchange(r, option.DNS, &r.DNS, &answers.DNS)
	Exchange(r, option.PrefixLength, &r.PrefixLength, &answers.PrefixLength)
	Exchange(r, option.VLAN, &r.VLAN, &answers.VLAN)
	Exchange(r, option.MTU, &r.MTU, &answers.MTU)
	Exchange(r, option.Bond, &r.Bond, &answers.Bond)
	Exchange(r, option.Ports, &r.Ports, &answers.Ports)
	if len(r.DNS) == 0 && answers.SiteServer != "" {
		r.DNS = []string{answers.SiteServer}
	}
}

// recallNetwork puts new hosts on the network that `init` was given, for this directory or for the fleet above it.
func (r *Request) recallNetwork(dir string) error {
	origin, err := assetdir.ReadOrigin(dir)
	if fleet, _ := assetdir.ReadOrigin(filepath.Join(dir, "..")); origin.Format == 0 && fleet.HasClusters {
		origin = fleet
	}
	r.ExchangeNetwork(&origin.Answers)
	return err
}
