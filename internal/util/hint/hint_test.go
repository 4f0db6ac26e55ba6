package hint_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/util/hint"
)

func TestSplit(t *testing.T) {
	hinted := hint.Errorf("cannot read a; b.yaml: %w", fs.ErrPermission).WithHint("check %s; then retry", "its owner")
	const message, advice = "cannot read a; b.yaml: permission denied", "check its owner; then retry"
	for name, test := range map[string]struct {
		err           error
		message, hint string
	}{
		"semicolons on both sides": {hinted, message, advice},
		"wrapped":                  {fmt.Errorf("host-1: %w", hinted), "host-1: " + message, advice},
		"no hint":                  {errors.New("a; b"), "a; b", ""},
		"first of a list":          {errors.Join(hint.New("a", "b"), errors.New("c")), "a; b\nc", ""},
	} {
		message, advice := hint.Split(test.err)
		assert.Equal(t, []string{test.message, test.hint}, []string{message, advice}, name)
	}
	assert.ErrorIs(t, hinted, fs.ErrPermission)
	assert.EqualError(t, hinted, message+"; "+advice)
	assert.NoError(t, hint.Wrap(nil, "unused"))
}
