package mediaserver

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/util/bytesize"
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

// log reports a client's first MiB, which is more than a probe, and then each step. The debug level has more.
func (t *traffic) log(ctx context.Context, logger *slog.Logger) {
	const quietTicks, step = 15, 256 << 20
	logged := map[any]int64{}
	for tick := 0; wait.Sleep(ctx, time.Second) == nil; tick++ {
		for client, count := range t.clients.Range {
			read := count.(*counter).load().Bytes
			level, last := slog.LevelDebug, logged[client]
			if last < 1<<20 && read >= 1<<20 || read/step > last/step {
				level = slog.LevelInfo
			}
			if level == slog.LevelInfo || read > last && (last == 0 || tick%quietTicks == 0) {
				logged[client] = read
				logger.Log(ctx, level, fmt.Sprintf("%s has read %s of the image", client, bytesize.Format(read)))
			}
		}
	}
}
