package release

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// authenticator answers the challenges of a registry, and of the servers that it redirects to.
type authenticator struct {
	next             http.RoundTripper
	secret           pullsecret.Secret
	host, repository string
	// actions are those to ask a token for.
	actions string
	// headers holds the Authorization for each origin.
	headers sync.Map
}

func (a *authenticator) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.send(request)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	response.Body.Close()
	header, err := a.answer(request, response.Header.Values("WWW-Authenticate"))
	if err != nil {
		return nil, err
	}
	a.headers.Store(origin(request.URL), header)
	if request.URL.Path == "/v2/" {
		// The library asks this only for the challenge, which is now answered.
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: request}, nil
	}
	if request, err = rewound(request); err != nil {
		return nil, err
	}
	return a.send(request)
}

// rewound returns a request that can be sent again.
func rewound(request *http.Request) (again *http.Request, err error) {
	if request.GetBody == nil {
		return request, nil
	}
	again = request.Clone(request.Context())
	again.Body, err = request.GetBody()
	return again, err
}

func (a *authenticator) send(request *http.Request) (*http.Response, error) {
	if header, _ := a.headers.Load(origin(request.URL)); header != nil && header != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", header.(string))
	}
	return a.next.RoundTrip(request)
}

var challengeParameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`)

// answer returns the Authorization for a challenge. Only the registry's own gets the credentials.
func (a *authenticator) answer(request *http.Request, challenges []string) (string, error) {
	isRegistry := origin(request.URL) == origin(&url.URL{Scheme: request.URL.Scheme, Host: a.host})
	credentials := ""
	if isRegistry {
		credentials = a.basic(a.host + "/" + a.repository)
	}
	i := slices.IndexFunc(challenges, func(challenge string) bool { return strings.HasPrefix(strings.ToLower(challenge), "bearer") })
	if i < 0 {
		return credentials, nil
	}
	parameters := map[string]string{}
	for _, match := range challengeParameter.FindAllStringSubmatch(challenges[i], -1) {
		parameters[strings.ToLower(match[1])] = match[2] + match[3]
	}
	realm, err := url.Parse(parameters["realm"])
	if err != nil || realm.Host == "" {
		return "", hint.New("it asks for a token, but names no valid token server", "check the registry's external URL")
	}
	query := realm.Query()
	query.Set("service", parameters["service"])
	query.Set("scope", cmp.Or(parameters["scope"], "repository:"+a.repository+":"+a.actions))
	realm.RawQuery = query.Encode()
	realm.User = nil
	if credentials == "" || a.isTrustedRealm(request.Context(), realm) {
		return a.token(request.Context(), realm, credentials)
	}
	header, err := a.token(request.Context(), realm, a.basic(realm.Host))
	if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return "", hint.New("its token server is another host, which does not get the registry's credentials",
			"give the pull secret a valid entry for "+realm.Host)
	}
	return header, err
}

// isTrustedRealm reports whether the registry's credentials may go to a token server. Public registries
// have theirs under other names, but a bare private address must be the registry's own.
func (a *authenticator) isTrustedRealm(ctx context.Context, realm *url.URL) bool {
	address, err := netip.ParseAddr(realm.Hostname())
	if err != nil || address.IsGlobalUnicast() && !address.IsPrivate() {
		return true
	}
	own, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", hostname(a.host))
	return slices.ContainsFunc(own, func(each netip.Addr) bool { return each.Unmap() == address.Unmap() })
}

func (a *authenticator) basic(repository string) string {
	entry, _ := a.secret.For(repository)
	user, password, ok := entry.Login()
	if !ok {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

func (a *authenticator) token(ctx context.Context, realm *url.URL, credentials string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, realm.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("User-Agent", userAgent)
	if credentials != "" {
		request.Header.Set("Authorization", credentials)
	}
	response, err := followRedirects(a.next).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", &transport.Error{StatusCode: response.StatusCode}
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&reply) // the error might quote a token
	token := cmp.Or(reply.Token, reply.AccessToken)
	if token == "" {
		return "", hint.Errorf("its token server %s sends no token", realm.Host).WithHint("check the registry's log")
	}
	return "Bearer " + token, nil
}
