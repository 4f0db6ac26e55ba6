package ignition

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"sync"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/keyfiles"
	"github.com/bareboot/bareboot/internal/site"
)

const networkDirectory = "/etc/assisted/network/"

// Network is the part with the hosts' static networks. It fails at once, before a base ISO is fetched.
func Network(ctx context.Context, hosts []site.Host) (Part, error) {
	part := newPart("bareboot-network.service")
	networks, err := keyfiles.Render(ctx, hosts)
	if err != nil || len(networks) == 0 {
		return part, err
	}
	for name, content := range networks {
		part.Files.Secret(networkDirectory+name, content)
	}
	programs, err := initramfsPrograms()
	if err != nil {
		return Part{}, err
	}
	maps.Copy(part.InitramfsFiles, programs)
	maps.Copy(part.InitramfsFiles, part.Files)
	// A host that finds one of these need not wait for a late NIC with a static network.
	for _, host := range hosts {
		if host.NetworkConfig != nil {
			continue
		}
		for _, nic := range host.NICs {
			part.InitramfsFiles.Public("/etc/bareboot/dhcp-macs/"+string(nic.MAC), nil)
		}
	}
	return part, nil
}

// initramfsPrograms returns the unit and scripts that bring a static network up before the root file system is there.
var initramfsPrograms = sync.OnceValues(func() (render.Files, error) {
	const unit, library = "bareboot-initrd-network.service", "/usr/local/share/bareboot/network.sh"
	files, err := embedded(data.Initramfs, "initramfs")
	content, libraryErr := data.Host.ReadFile("host" + library)
	files.Public(library, content)
	files["/etc/systemd/system/initrd.target.wants/"+unit] = render.File{Data: []byte("../" + unit), Mode: fs.ModeSymlink | 0o777}
	return files, cmp.Or(err, libraryErr)
})
