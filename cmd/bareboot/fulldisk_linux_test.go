package main

import (
	"net/http"
	"os"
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
