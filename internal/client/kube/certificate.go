package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// Certificate returns the one that the server shows for a name, unverified. It sends no credentials.
func (c *Client) Certificate(ctx context.Context, serverName string) (*x509.Certificate, error) {
	config := *c.anonymous
	config.TLSClientConfig = rest.TLSClientConfig{Insecure: true, ServerName: serverName}
	client, err := rest.HTTPClientFor(&config)
	if err != nil {
		return nil, err
	}
	// The handshake is enough: a server that wants a client's certificate gives no response.
	var shown atomic.Pointer[x509.Certificate]
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{TLSHandshakeDone: func(state tls.ConnectionState, err error) {
		if err == nil {
			shown.Store(state.PeerCertificates[0])
		}
	}})
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.rest.Get().AbsPath("/readyz").URL().String(), nil)
	if err != nil {
		return nil, err
	}
	request.Close = true
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err == nil {
		response.Body.Close()
	}
	if certificate := shown.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, cmp.Or(err, errors.New("the server does not use TLS"))
}
