// Package fuzztest has what fuzz targets share.
package fuzztest

import (
	"runtime/metrics"
	"testing"
)

// LimitAllocation fails a test that allocates more than so many MiB from now to its end, freed or not.
func LimitAllocation(tb testing.TB, mebibytes uint64) {
	before := allocated()
	tb.Cleanup(func() {
		if used := (allocated() - before) >> 20; used > mebibytes {
			tb.Errorf("%d MiB were allocated, over the limit of %d", used, mebibytes)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
