package assisted

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/pkg/version"
)

// StatusPort is where a host that runs the image serves its notices, from bareboot-status.socket.
const StatusPort = 8091

// Notice is a line of a host's login screen. Those tell what the service cannot, such as why it has not started.
type Notice struct {
	// Topic is the name of the line's file in /run/bareboot/status, such as "41-registration". A topic can have several lines.
	Topic, Text string
}

// Problem returns the text of a line that reports a problem, without its marker.
func (n Notice) Problem() (text string, ok bool) { return strings.CutPrefix(n.Text, "PROBLEM: ") }

// NewStatusClient returns a client for Notices alone.
func NewStatusClient(tokens identity.Tokens) *Client {
	return NewClient(netip.Addr{}, version.Version{}, "", tokens)
}

// Notices returns those of any host that runs this client's image, whether or not the service is up.
// It fails where a firewall closes the port, and for the images of earlier versions.
func (c *Client) Notices(ctx context.Context, host netip.Addr) ([]Notice, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second) // a busy host is slow to start the script
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+netip.AddrPortFrom(host, StatusPort).String()+"/status", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.statusToken)
	response, err := c.notices.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized:
		return nil, ErrForeign
	default:
		return nil, StatusError(response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if err != nil {
		return nil, err
	}
	var notices []Notice
	for line := range strings.Lines(strings.ToValidUTF8(string(body), "?")) {
		if topic, text, ok := strings.Cut(line, "\t"); ok {
			notices = append(notices, Notice{Topic: topic, Text: redact.ByLook(strings.TrimSpace(text))})
		}
	}
	if len(notices) == 0 && len(body) > 0 {
		return nil, errors.New("its reply is not a host's status")
	}
	return notices, nil
}
