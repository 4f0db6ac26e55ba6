package serve

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// traffic counts the bytes of each client.
type traffic struct{ clients sync.Map }

func (t *traffic) of(client netip.Addr) *atomic.Int64 {
	count, _ := t.clients.LoadOrStore(client, new(atomic.Int64))
	return count.(*atomic.Int64)
}

// log tells of a new client at once, and of more bytes now and then.
func (t *traffic) log(ctx context.Context, logger *slog.Logger) {
	const quietTicks = 15
	told := map[any]int64{}
	for tick := 0; ; tick++ {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		for client, count := range t.clients.Range {
			if read := count.(*atomic.Int64).Load(); read > told[client] && (told[client] == 0 || tick%quietTicks == 0) {
				told[client] = read
				logger.Info(fmt.Sprintf("%s has read %s", client, Size(read)))
			}
		}
	}
}

// Size writes a number of bytes for people.
func Size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
