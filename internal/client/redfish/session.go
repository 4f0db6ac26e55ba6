package redfish

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/redfish"
)

// Client is one session with a BMC, about one of its systems. It is not for concurrent use.
type Client struct {
	endpoint Endpoint
	api      *gofish.APIClient
	wire     *wire
	// session is nil while the login is sent with each request.
	session *redfish.AuthToken

	root     serviceRoot
	system   system
	managers []manager
	// statedPath is the one that the system gives for itself, where the address may have an alias.
	statedPath string
}

// With logs in, calls use, and logs out whatever happens: a BMC has few sessions.
func With(ctx context.Context, e Endpoint, use func(*Client) error) error {
	if e.Tick == 0 {
		e.Tick = time.Second
	}
	if e.Logger == nil {
		e.Logger = slog.New(slog.DiscardHandler)
	}
	if e.Warn == nil {
		e.Warn = func(text string) { e.Logger.Warn(text) }
	}
	c := &Client{endpoint: e}
	if err := c.connect(ctx); err != nil {
		return err
	}
	if err := c.logIn(ctx); err != nil {
		return during("log in", err)
	}
	defer func() { c.logOut(ctx, c.session) }()
	if err := c.findSystem(ctx); err != nil {
		return during("find the system", err)
	}
	return use(c)
}

func (c *Client) connect(ctx context.Context) error {
	var client *http.Client
	c.wire, client = newWire(c.endpoint)
	root, err := c.retry(ctx, request{method: http.MethodGet}, func() (reply, error) {
		return c.exchange(ctx, requestLimit, func() (err error) {
			c.api, err = gofish.ConnectContext(context.WithoutCancel(ctx), gofish.ClientConfig{Endpoint: c.endpoint.Address.Origin, HTTPClient: client})
			return err
		})
	})
	if errors.Is(err, errUnreadable) || statusOf(err) == http.StatusNotFound || err == nil && (json.Unmarshal(root.body, &c.root) != nil || c.root.Systems.Path == "") {
		return errors.New("no Redfish service answers there; check the address, and that Redfish is enabled")
	}
	return err
}

func (c *Client) logIn(ctx context.Context) error {
	c.session = nil
	if c.root.Links.Sessions.Path == "" {
		return nil
	}
	// After a reply that was lost, a second try might leave a second session.
	doWithout := func() bool {
		c.warnOfSession()
		return true
	}
	_, err := c.retry(ctx, request{method: http.MethodPost, isDone: doWithout}, func() (reply, error) {
		// An interrupt must not lose the session's address.
		return c.exchange(context.WithoutCancel(ctx), requestLimit, func() error {
			session, err := redfish.CreateSession(c.api, localPath(c.root.Links.Sessions.Path), c.endpoint.Username, string(c.endpoint.Password))
			if err == nil && session.Token != "" {
				var body link
				if _ = json.Unmarshal(c.wire.last.body, &body); session.Session == "" {
					session.Session = body.Path
				}
				c.session = session
			}
			return err
		})
	})
	if slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err)) {
		return nil
	}
	return err
}

func (c *Client) logOut(ctx context.Context, session *redfish.AuthToken) {
	if session == nil || session.Session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	end := request{method: http.MethodDelete, path: session.Session}
	_, err := c.retry(ctx, end, func() (reply, error) { return c.send(ctx, end) })
	if statusOf(err) == http.StatusUnauthorized && session == c.session {
		// Its token has lapsed, and the BMC may still list it.
		c.session = nil
		_, err = c.retry(ctx, end, func() (reply, error) { return c.send(ctx, end) })
	}
	if err != nil && statusOf(err) != http.StatusNotFound {
		c.warnOfSession()
	}
}

func (c *Client) warnOfSession() {
	c.endpoint.Warn("A session may be left open on " + c.endpoint.Address.Origin + ", until the BMC ends it")
}

// renew replaces a session that the BMC no longer takes.
func (c *Client) renew(ctx context.Context) error {
	old := c.session
	err := c.logIn(ctx)
	if statusOf(err) != http.StatusUnauthorized {
		c.logOut(ctx, old)
	}
	return during("log in again", err)
}

func (c *Client) credentials() (header, value string) {
	if c.session != nil {
		return "X-Auth-Token", c.session.Token
	}
	return "Authorization", "Basic " + base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s:%s", c.endpoint.Username, string(c.endpoint.Password)))
}
