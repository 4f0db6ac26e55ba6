package fuzztest_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

func TestEditsAreMadeAndTakenBack(t *testing.T) {
	whole := strings.Repeat("-", 64) + strings.Repeat("ab", 16)
	image := fuzztest.NewImage([]byte(whole))
	data, undo := image.Damaged(slices.Concat(image.Edit(65, '1', '2'), image.Edit(66, '3'), image.Edit(95, '4', '5')))
	assert.Equal(t, whole[:65]+"13"+whole[67:95]+"4", string(data))
	undo()
	assert.Equal(t, whole, string(data))
}

type recorder struct {
	testing.TB
	hasFailed bool
}

func (r *recorder) Errorf(string, ...any) { r.hasFailed = true }

func TestOnlyAnAllocationOverTheLimitFails(t *testing.T) {
	for size, want := range map[int]bool{1 << 20: false, 16 << 20: true} {
		r := &recorder{}
		t.Run("", func(t *testing.T) {
			r.TB = t
			fuzztest.LimitAllocation(r, 8)
			runtime.KeepAlive(make([]byte, size))
		})
		assert.Equal(t, want, r.hasFailed, size)
	}
}
