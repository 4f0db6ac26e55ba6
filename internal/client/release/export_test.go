package release

import "time"

// ShortenPauses makes a client retry almost at once.
func ShortenPauses(c *Client) { c.firstRetryPause = time.Millisecond }
