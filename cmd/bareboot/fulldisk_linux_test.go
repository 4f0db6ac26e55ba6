package main

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
)

// moveToSmallDisk gives the directory a file system of 1 MiB.
func (s *site) moveToSmallDisk() {
	t, small := s.t, s.t.TempDir()
	if err := syscall.Mount("tmpfs", small, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("mounting a small file system is not allowed: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(small, syscall.MNT_DETACH) })
	require.NoError(t, os.CopyFS(small, os.DirFS(s.dir)))
	s.dir = small
}

func TestAFullDiskIsBlamedOnTheISO(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.moveToSmallDisk()
	require.NoError(t, os.WriteFile(s.path("filler"), make([]byte, 900<<10), 0o600))
	s.run("agent create image").exits(1).says("cannot write " + agentISO + ": no space left")
}

func TestServingOutlastsAFullDisk(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.moveToSmallDisk()
	first := r.start(createYes)
	first.await("Serving the image until")
	require.ErrorIs(t, os.WriteFile(r.path("filler"), make([]byte, 1<<20), 0o600), syscall.ENOSPC)
	service := assistedtest.StartScripted(t, r.rendezvous)
	service.Show("first", "installing", r.hostsAt("installing-in-progress", "Writing image to disk")...)
	first.await("Progress is not saved")
	require.NoError(t, first.Kill())
	first.finish()

	second := r.start(createYes)
	second.await("Progress is not saved")
	code, _ := fetch(t, http.MethodHead, r.bmcs[0].State().Boots[0])
	assert.Equal(t, http.StatusOK, code)
	service.Show("first", "installing", r.hostsAt("installed", "Done")...)
	second.await("ejected")
	assert.Equal(t, []int{1, 1, 1}, r.counts(boots))
}

func TestABundleIsNotBegunOnADiskThatIsTooSmall(t *testing.T) {
	t.Parallel()
	g := newAirGap(emptySite(t))
	g.moveToSmallDisk()
	g.bundle = g.path("ocp")
	large, _ := g.source.PushImage("tools/large:1", 2<<20)
	g.create("--image", large).exits(1).says("is too small", "needs 2.0 MiB more")
	assert.NoDirExists(t, g.bundle+"/blobs")

	// Another program takes the room after the check.
	small, _ := g.source.PushImage("tools/small:1", 600<<10)
	g.source.Intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if strings.Contains(r.URL.Path, "/blobs/") {
			_ = os.WriteFile(g.path("filler"), make([]byte, 700<<10), 0o600)
		}
		registry.ServeHTTP(w, r)
	})
	g.create("--image", small).exits(1).says("no space left", "run this again to resume")
	g.source.Intercept(nil)
	require.NoError(t, os.Remove(g.path("filler")))
	g.create("--image", small).exits(0)
	g.ok("bundle verify", g.bundle)
}
