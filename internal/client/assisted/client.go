// Package assisted is a read-only client of the assisted service on a rendezvous host, which reports an install's progress.
package assisted

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/pkg/version"
)

// Port is where the service listens.
const Port = 8090

// ErrForeign is the failure to read a service that another identity's image started.
var ErrForeign = errors.New("it runs with another cluster's identity")

// ErrOldTokens is the failure to read a service with tokens that its release never accepts.
var ErrOldTokens = errors.New("its release refuses the tokens that an earlier bareboot put in the image")

// Client reads one service. It changes nothing there.
type Client struct {
	// Address is host:port.
	Address string
	// Logger, if set, gets a Debug record for each request.
	Logger *slog.Logger

	header     http.Header
	infraEnvID string
	hasAuth    bool
	// errUnauthorized is what a 401 or 403 means.
	errUnauthorized error
	http, notices   *http.Client
	statusToken     string
	seen            map[Event]int
	// hasInfraEnvEvents is set once those were read.
	hasInfraEnvEvents bool
}

// NewClient returns a client with the weakest token that the release allows to read.
func NewClient(host netip.Addr, release version.Version, infraEnvID string, tokens identity.Tokens) *Client {
	header := http.Header{}
	if release.HasWatcherAuth() {
		header.Set("Watcher-Authorization", tokens.Watcher)
	} else if release.HasAuth() {
		header.Set("Authorization", tokens.User)
	}
	errUnauthorized := ErrForeign
	if tokens.RefusedBy(release) {
		errUnauthorized = ErrOldTokens
	}
	c := &Client{
		Address:         netip.AddrPortFrom(host, Port).String(),
		header:          header,
		infraEnvID:      infraEnvID,
		statusToken:     tokens.Status(),
		hasAuth:         release.HasAuth(),
		errUnauthorized: errUnauthorized,
		seen:            map[Event]int{},
	}
	// A closed StatusPort is common, and must not hold up a poll.
	c.http, c.notices = c.newHTTPClient(5*time.Second), c.newHTTPClient(1500*time.Millisecond)
	return c
}

// newHTTPClient uses no proxy and follows no redirect: a token goes to its host alone.
func (c *Client) newHTTPClient(dialTimeout time.Duration) *http.Client {
	direct := &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableKeepAlives: true}
	return &http.Client{
		Transport:     httplog.Transport(direct, func() *slog.Logger { return c.Logger }),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       20 * time.Second,
	}
}

// StatusError is a reply other than 200.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprintf("it answers HTTP %d", int(e)) }

// Get decodes the reply to a path of the API.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.Address+"/api/assisted-install/v2"+path, nil)
	if err != nil {
		return err
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden:
		return c.errUnauthorized
	default:
		return StatusError(response.StatusCode)
	}
	// A cluster of 500 hosts takes some 20 MiB.
	const limit = 256 << 20
	if err := json.NewDecoder(io.LimitReader(response.Body, limit)).Decode(reply); err != nil {
		return fmt.Errorf("its reply is not the service's JSON: %w", err)
	}
	return nil
}

// Cluster returns the cluster with its hosts, or nil while none is registered.
func (c *Client) Cluster(ctx context.Context) (*Cluster, error) {
	var listed []struct{ ID string }
	if !c.hasAuth {
		if err := c.Get(ctx, "/infra-envs", &listed); err != nil {
			return nil, err
		}
		if len(listed) > 0 && listed[0].ID != c.infraEnvID {
			return nil, ErrForeign
		}
	}
	if err := c.Get(ctx, "/clusters", &listed); err != nil || len(listed) == 0 {
		return nil, err
	}
	var cluster Cluster
	err := c.Get(ctx, "/clusters/"+url.PathEscape(listed[0].ID), &cluster)
	cluster.maskSecrets()
	return &cluster, err
}

// InfraEnvRefusal returns why the service refuses the infra-env, or "" if it has one or has refused none.
// That is the one refusal of a registration that the service keeps, and only the unfiltered events have it.
func (c *Client) InfraEnvRefusal(ctx context.Context) string {
	var infraEnvs []struct{ ID string }
	var events []Event
	if c.Get(ctx, "/infra-envs", &infraEnvs) != nil || len(infraEnvs) > 0 ||
		c.Get(ctx, "/events?severities=error&order=descending&limit=20", &events) != nil {
		return ""
	}
	for _, event := range events {
		if event.Name == "infra_env_registration_failed" {
			return redact.ByLook(strings.TrimPrefix(event.Message, "Failed to register infra env. Error: "))
		}
	}
	return ""
}

// NewEvents returns the events that no earlier call returned. On an error it returns those read so far.
func (c *Client) NewEvents(ctx context.Context, clusterID string) ([]Event, error) {
	// Each list has events that the other lacks, but the infra-env's has just its first.
	events, err := c.unseen(ctx, "cluster_id="+url.QueryEscape(clusterID))
	if err != nil || c.hasInfraEnvEvents {
		return events, err
	}
	var infraEnvs []struct{ ID string }
	if err := c.Get(ctx, "/infra-envs", &infraEnvs); err != nil || len(infraEnvs) == 0 {
		return events, err
	}
	more, err := c.unseen(ctx, "infra_env_id="+url.QueryEscape(infraEnvs[0].ID))
	c.hasInfraEnvEvents = err == nil
	return append(events, more...), err
}

// unseen reads the whole list every time: events with equal times swap places between reads.
func (c *Client) unseen(ctx context.Context, filter string) ([]Event, error) {
	// An install of 500 hosts has some 30000.
	const pageSize, limit = 5000, 200000
	var fresh, previous []Event
	for offset := 0; offset < limit; offset += pageSize {
		var page []Event
		if err := c.Get(ctx, fmt.Sprintf("/events?%s&limit=%d&offset=%d", filter, pageSize, offset), &page); err != nil {
			return fresh, err
		}
		inPage := map[Event]int{}
		for _, event := range page {
			event.Time = event.Time.UTC()
			inPage[event]++
			if inPage[event] > c.seen[event] {
				c.seen[event]++
				event.Message = redact.ByLook(event.Message)
				fresh = append(fresh, event)
			}
		}
		// A service that ignores the offset gives the same page for ever.
		if len(page) != pageSize || slices.EqualFunc(page, previous, Event.equal) {
			break
		}
		previous = page
	}
	return fresh, nil
}
