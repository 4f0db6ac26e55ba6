package monitor

import (
	"encoding/pem"
	"net"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

// Each case breaks one rule of a request that is otherwise approved.
func TestCSRApproval(t *testing.T) {
	const name, address, otherAddress = "worker-0", "127.0.2.11", "192.0.2.66"
	type request = kubetest.CSR
	client := func(edit func(*request)) request {
		c := kubetest.ClientCSR(name)
		edit(&c)
		return c
	}
	serving := func(edit func(*request)) request {
		c := kubetest.ServingCSR(name, address)
		edit(&c)
		return c
	}
	unchanged := func(*request) {}
	const approved, ignored = "approved", "ignored"
	for title, c := range map[string]struct {
		request request
		hasNode bool
		// want is approved, ignored, or the objection.
		want string
	}{
		"a client request":          {client(unchanged), false, approved},
		"a client's RSA usages":     {client(func(c *request) { c.Usages = append(c.Usages, "key encipherment") }), false, approved},
		"a serving request":         {serving(unchanged), true, approved},
		"serving, with only a name": {serving(func(c *request) { c.IPAddresses = nil }), true, approved},

		"another host":       {kubetest.ClientCSR("worker-1"), false, ignored},
		"another signer":     {client(func(c *request) { c.Signer = "kubernetes.io/kube-apiserver-client" }), false, ignored},
		"not a node's name":  {client(func(c *request) { c.Subject.CommonName = name }), false, ignored},
		"another group":      {client(func(c *request) { c.Subject.Organization = []string{"system:masters"} }), false, "its subject is"},
		"a second group":     {client(func(c *request) { c.Subject.Organization = []string{"system:nodes", "x"} }), false, "its subject is"},
		"a longer subject":   {client(func(c *request) { c.Subject.OrganizationalUnit = []string{"x"} }), false, "its subject is"},
		"no purpose":         {client(func(c *request) { c.Usages = []string{"digital signature"} }), false, "its usages are digital signature"},
		"a second purpose":   {client(func(c *request) { c.Usages = append(c.Usages, "server auth") }), false, "its usages are"},
		"serving, as client": {serving(func(c *request) { c.Usages = []string{"client auth"} }), true, "its usages are client auth"},
		"an email address":   {client(func(c *request) { c.EmailAddresses = []string{"a@example.com"} }), false, "an email address or a URI"},
		"a URI":              {serving(func(c *request) { c.URIs = []*url.URL{{Scheme: "urn", Opaque: "x"}} }), true, "an email address or a URI"},

		"client, from anyone":     {client(func(c *request) { c.Requester = "alice" }), false, "it comes from alice, not from the node bootstrapper"},
		"client, with a name":     {client(func(c *request) { c.DNSNames = []string{name} }), false, "with names or addresses"},
		"client, with an address": {client(func(c *request) { c.IPAddresses = []net.IP{net.ParseIP(address)} }), false, "with names or addresses"},
		"client, for a Node":      {client(unchanged), true, "that Node exists already"},

		"serving, from another node": {serving(func(c *request) { c.Requester = "system:node:x" }), true, "it comes from system:node:x, not from that node"},
		"serving, outside the group": {serving(func(c *request) { c.Groups = nil }), true, "not from that node"},
		"serving, before the Node":   {serving(unchanged), false, "there is no such Node yet"},
		"serving, for nothing":       {serving(func(c *request) { c.DNSNames, c.IPAddresses = nil, nil }), true, "it has no name or address"},
		"serving, for another name":  {serving(func(c *request) { c.DNSNames = []string{name, "api"} }), true, "it asks for the name api,"},
		"serving, for an address that only the Node claims": {
			serving(func(c *request) { c.IPAddresses = append(c.IPAddresses, net.ParseIP(otherAddress)) }), true, "it asks for the address 192.0.2.66,",
		},
	} {
		t.Run(title, func(t *testing.T) {
			a := newAddition(t, NodesOptions{Approve: true}, worker)
			if c.hasNode {
				a.apply(kubetest.Node(name, "worker", otherAddress))
			}
			a.submit("request", c.request)
			problems := a.host().Problems
			if c.want == approved {
				assert.Equal(t, []string{"request"}, a.approved())
			} else {
				assert.Empty(t, a.approved())
			}
			if c.want == approved || c.want == ignored {
				assert.Empty(t, problems)
				return
			}
			require.Equal(t, []string{"csr/request"}, problemIDs(problems))
			assert.Contains(t, problems[0].Message, c.want)
		})
	}
}

// The real server refuses these, so they are planted in the fake.
func TestDamagedCSRIsNotApproved(t *testing.T) {
	for title, c := range map[string]struct {
		damage   func(der []byte) []byte
		problems []string
	}{
		"a wrong signature": {func(der []byte) []byte {
			der[len(der)-1] ^= 1
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		}, []string{"The client CSR request is not approved: its signature is invalid"}},
		"not a request": {func(der []byte) []byte {
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der[1:]})
		}, nil},
		"not PEM": {func(der []byte) []byte { return der }, nil},
	} {
		t.Run(title, func(t *testing.T) {
			a := newAddition(t, NodesOptions{Approve: true}, worker)
			a.submit("request", kubetest.ClientCSR(worker.Name))
			var typed csr
			_, err := a.options.Client.Get(t.Context(), csrResource, "request", &typed)
			require.NoError(t, err)
			block, _ := pem.Decode(typed.Spec.Request)
			a.editCSR("request", func(object kubetest.Object) { object["spec"].(kubetest.Object)["request"] = c.damage(block.Bytes) })

			var messages []string
			for _, problem := range a.host().Problems {
				messages = append(messages, problem.Message)
			}
			assert.Equal(t, c.problems, messages)
			assert.Empty(t, a.approved())
		})
	}
}

func TestCSRIsApprovedOnlyWhenAskedTo(t *testing.T) {
	a := newAddition(t, NodesOptions{}, worker)
	a.submit("csr-1", kubetest.ClientCSR(worker.Name))
	host := a.host()
	assert.Empty(t, a.approved())
	assert.Equal(t, "joining", host.Status)
	require.Len(t, host.Problems, 1)
	assert.Equal(t, "Its client CSR csr-1 is pending; run `oc adm certificate approve csr-1`, or use AddNodes.Approve", host.Problems[0].String())
}

func TestDeniedCSRIsLeftAlone(t *testing.T) {
	a := newAddition(t, NodesOptions{Approve: true}, worker)
	a.submit("csr-1", kubetest.ClientCSR(worker.Name))
	a.editCSR("csr-1", func(object kubetest.Object) {
		object["status"] = kubetest.Object{"conditions": kubetest.Conditions("Denied=True")}
	})
	assert.Empty(t, a.host().Problems)
	assert.Zero(t, a.log.count("/approval"))
}

func TestCSRThatChangedSinceItWasJudgedIsNotApproved(t *testing.T) {
	a := newAddition(t, NodesOptions{Approve: true}, worker)
	a.submit("csr-1", kubetest.ClientCSR(worker.Name))
	requests, _, err := a.readKube(t.Context())
	require.NoError(t, err)
	a.editCSR("csr-1", func(object kubetest.Object) { object["spec"].(kubetest.Object)["username"] = "alice" })

	problem, err := a.approve(t.Context(), requests[0], worker.Name, nil)
	require.NoError(t, err)
	assert.Contains(t, problem.Remedy, "approving it failed, and is tried again")
	assert.Empty(t, a.approved())
}

func TestCheckCSRAccess(t *testing.T) {
	a := newAddition(t, NodesOptions{})
	require.NoError(t, CheckCSRAccess(t.Context(), a.options.Client))
	a.api.Forbid("certificatesigningrequests")
	assert.ErrorIs(t, CheckCSRAccess(t.Context(), a.options.Client), kube.ErrForbidden)
}
