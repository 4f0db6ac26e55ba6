package mediaserver

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/util/wait"
)

// Reads is how much one client has read, and when it last did.
type Reads struct {
	Bytes int64
	Last  time.Time
}

type counter struct {
	mutex sync.Mutex
	reads Reads
}

func (c *counter) add(bytes int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.reads = Reads{c.reads.Bytes + bytes, time.Now()}
}

func (c *counter) load() Reads {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.reads
}

// traffic has a counter for each client.
type traffic struct{ clients sync.Map }

func (t *traffic) of(client netip.Addr) *counter {
	count, _ := t.clients.LoadOrStore(client, new(counter))
	return count.(*counter)
}

// log reports a new client at once, and its progress periodically.
func (t *traffic) log(ctx context.Context, logger *slog.Logger) {
	const quietTicks = 15
	logged := map[any]int64{}
	for tick := 0; wait.Sleep(ctx, time.Second) == nil; tick++ {
		for client, count := range t.clients.Range {
			read := count.(*counter).load().Bytes
			if read > logged[client] && (logged[client] == 0 || tick%quietTicks == 0) {
				logged[client] = read
				logger.Info(fmt.Sprintf("%s has read %s", client, Size(read)))
			}
		}
	}
}

// Size formats a number of bytes for people.
func Size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
