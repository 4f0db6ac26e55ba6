package redfish

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// Client is one session with a BMC, about one of its systems. It is not for concurrent use.
type Client struct {
	endpoint Endpoint
	http     *http.Client
	// hasAnswered is set once the service root was read.
	hasAnswered bool
	// hang is the timeout after which an impatient client gave up.
	hang error
	// session is nil while each request uses basic authentication.
	session *session

	root     serviceRoot
	system   system
	managers []manager
	// statedPath is the path that the system reports for itself. The address may have an alias.
	statedPath string
}

type session struct{ token, path string }

// With logs in, calls use, and logs out whatever happens: a BMC has few sessions.
func With(ctx context.Context, e Endpoint, use func(*Client) error) error {
	if e.Tick == 0 {
		e.Tick = time.Second
	}
	if e.Logger == nil {
		e.Logger = slog.New(slog.DiscardHandler)
	}
	c := &Client{endpoint: e, http: newHTTPClient(e)}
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

var errNoService = hint.New("no Redfish service answers there", "check the address, and that Redfish is enabled")

func (c *Client) connect(ctx context.Context) error {
	root, err := c.retry(ctx, request{method: http.MethodGet, path: "/redfish/v1/", isAnonymous: true})
	if statusOf(err) == http.StatusNotFound {
		return errNoService
	}
	if err != nil {
		return err
	}
	if json.Unmarshal(root.body, &c.root) != nil || c.root.Systems.Path == "" {
		return errNoService
	}
	c.hasAnswered = true
	return nil
}

// logIn creates a session. It falls back to basic authentication on a BMC that has no sessions.
func (c *Client) logIn(ctx context.Context) error {
	c.session = nil
	if c.root.Links.Sessions.Path == "" {
		return nil
	}
	answer, err := c.retry(ctx, request{
		method:      http.MethodPost,
		path:        c.root.Links.Sessions.Path,
		body:        struct{ UserName, Password string }{c.endpoint.Username, string(c.endpoint.Password)},
		isAnonymous: true,
		// An interrupt must not lose the session's address.
		outlivesContext: true,
		// After a lost reply a second try might leave a second session, so fall back.
		isDone: func() bool {
			c.warnOpenSession()
			return true
		},
	})
	if slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err)) {
		return nil
	}
	if token := answer.header.Get("X-Auth-Token"); err == nil && token != "" {
		var created link
		_ = json.Unmarshal(answer.body, &created) // the body is optional
		c.session = &session{token: token, path: cmp.Or(answer.header.Get("Location"), created.Path)}
	}
	return err
}

func (c *Client) logOut(ctx context.Context, s *session) {
	if s == nil || s.path == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	end := request{method: http.MethodDelete, path: s.path}
	_, err := c.retry(ctx, end)
	if statusOf(err) == http.StatusUnauthorized && s == c.session {
		// Its token has expired, and the BMC may still list it.
		c.session = nil
		_, err = c.retry(ctx, end)
	}
	if err != nil && statusOf(err) != http.StatusNotFound {
		c.warnOpenSession()
	}
}

func (c *Client) warnOpenSession() {
	c.endpoint.Logger.Warn("A session may be left open on " + c.endpoint.Address.Origin + ", until the BMC ends it")
}

// renew replaces a session that the BMC no longer accepts.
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
		return "X-Auth-Token", c.session.token
	}
	pair := c.endpoint.Username + ":" + string(c.endpoint.Password)
	return "Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}
