package nmstate_test

import (
	"fmt"

	"github.com/bareboot/bareboot/pkg/nmstate"
)

func ExampleParse() {
	keyfiles, err := nmstate.Parse([]byte(`{"interfaces": [{"name": "eno1", "type": "ethernet", "ipv4": {"enabled": true, "dhcp": true}}]}`)).Keyfiles()
	fmt.Println(keyfiles[0].Name, err)
	// Output: eno1.nmconnection <nil>
}
