package initrdnet_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/initrdnet"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

func FuzzArguments(f *testing.F) {
	for _, each := range networks {
		f.Add(each.network, each.peer)
	}
	f.Fuzz(func(t *testing.T, text, peer string) {
		arguments, err := initrdnet.Arguments(nmstate.Parse([]byte(text)), macs, []string{peer})
		require.True(t, err != nil || len(arguments) > 0)
		for _, argument := range arguments {
			require.Regexp(t, `^(ip|bond|vlan|rd\.route|nameserver)=`, argument)
			require.NoError(t, iso.CheckKernelArg(initrdnet.RealName.ReplaceAllString(argument, "eno1")))
		}
	})
}
