package version

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheStepOfAnUpgrade(t *testing.T) {
	for _, test := range []struct {
		from, to         string
		isBack, skipsOne bool
	}{
		{"4.20.9", "4.20.10", false, false},
		{"4.20.10", "4.20.9", true, false},
		{"4.20.9", "4.21.0", false, false},
		{"4.20.9", "4.22.0", false, true},
		{"4.21.0", "4.20.9", true, false},
		{"4.21.0-rc.1", "4.21.0", false, false},
		{"4.22.3", "5.0.1", false, false},
		{"4.23.3", "5.1.0", false, true},
		{"5.0.0", "4.23.1", true, false},
	} {
		from, err := Parse(test.from)
		require.NoError(t, err)
		to, err := Parse(test.to)
		require.NoError(t, err)
		assert.Equal(t, []bool{test.isBack, test.skipsOne}, []bool{to.IsOlderThan(from), from.SkipsMinorTo(to)}, test)
	}
}
