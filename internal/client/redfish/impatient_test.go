package redfish_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

func TestAnImpatientClientWaitsForAHungBMCOnce(t *testing.T) {
	t.Parallel()
	b := bmctest.Plain("SN", mac)
	var isHung atomic.Bool
	var unanswered atomic.Int32
	b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if !isHung.Load() || r.Method != http.MethodGet {
			next(w, r)
			return
		}
		unanswered.Add(1)
		<-r.Context().Done()
	}
	e := serve(t, b)
	e.IsImpatient = true
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error {
		isHung.Store(true)
		_, err := c.Ports(t.Context())
		assert.ErrorIs(t, err, redfish.ErrUnreachable)
		_, err = c.Storage(t.Context())
		assert.ErrorIs(t, err, redfish.ErrUnreachable)
		return nil
	}))
	assert.EqualValues(t, 1, unanswered.Load())
	assert.Zero(t, b.State().Sessions)
}

func TestAnImpatientClientGoesOnAfterAServerError(t *testing.T) {
	t.Parallel()
	b := bmctest.Plain("SN", mac)
	var tries atomic.Int32
	b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if !strings.HasSuffix(r.URL.Path, "/Storage") {
			next(w, r)
			return
		}
		tries.Add(1)
		bmctest.Refuse(w, http.StatusInternalServerError, "InternalError")
	}
	e := serve(t, b)
	e.IsImpatient = true
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error {
		_, err := c.Storage(t.Context())
		assert.ErrorContains(t, err, "HTTP 500")
		_, err = c.Ports(t.Context())
		return err
	}))
	assert.LessOrEqual(t, tries.Load(), int32(3))
}
