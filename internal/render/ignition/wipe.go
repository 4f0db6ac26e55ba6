package ignition

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/identity"
)

// WipeLifetime is how far from its making a host's clock may be. It allows for one that is set to local time.
const WipeLifetime = 24 * time.Hour

const wipeFile = "/etc/bareboot/wipe.json"

// Wipe is a whole live system but for the network. It takes the place of Base, which has the pull secret.
// Of the tokens it holds only the hash that guards the hosts' status.
func Wipe(s site.Site, tokens identity.Tokens, now time.Time) Part {
	part := newPart("bareboot-wipe.service", "bareboot-status.socket")
	part.addStatusToken(tokens)
	for i, host := range s.Hosts {
		part.Files.Public(fmt.Sprint(hostConfigDirectory, "/host-", i, "/mac_addresses"), []byte(strings.Join(host.ID().MACs, "\n")+"\n"))
	}
	dates := object{"validFrom": now.Add(-WipeLifetime).Unix(), "expires": now.Add(WipeLifetime).Unix()}
	return Compose(loginAndTimePart(s), part, wipeListPart(s.Hosts, dates))
}

// wipeListPart has the disks that wipe.sh may touch. In an install it does so just before the host's own disk is written.
func wipeListPart(hosts []site.Host, list object) Part {
	part := newPart()
	var listed []object
	for _, host := range hosts {
		if len(host.WipeDisks) > 0 {
			listed = append(listed, object{"macs": host.ID().MACs, "disks": host.WipeDisks})
		}
	}
	if list["hosts"] = listed; len(listed) > 0 {
		text, _ := json.Marshal(list) // all is plain
		part.Files.Public(wipeFile, text)
	}
	return part
}
