// Package redfish boots a server from an ISO by Redfish virtual media, and reads its inventory.
package redfish

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// Endpoint has the address and credentials of one BMC.
type Endpoint struct {
	Address  bmcaddr.Address
	Username string
	Password config.Secret
	TLS      *tls.Config
	// Serial, if set, is the serial number that the system must have.
	Serial string
	// Logger, if set, gets a Debug record for each request, and a warning about a session that may be left open.
	Logger *slog.Logger
	// IsImpatient is for a check that others wait for: a BMC that lets one request time out is asked nothing more,
	// and one that is busy or failing is given less time.
	IsImpatient bool
	// Tick scales every pause and timeout. Zero means a second.
	Tick time.Duration

	// recorder is set by Record.
	recorder *recorder
}

// NewEndpoint reads the password and the CA that an entry names. Relative paths start from dir.
func NewEndpoint(entry config.BMCHost, dir string, getenv func(string) string) (Endpoint, error) {
	address, err := bmcaddr.Parse(entry.Address)
	if err != nil {
		return Endpoint{}, hint.Errorf("the BMC's address cannot be used: %w", err).
			WithHint("set a Redfish address in %s", config.BMCFile)
	}
	e := Endpoint{Address: address, Username: entry.Username, Serial: entry.SerialNumber}
	e.Password, err = readPassword(entry.BMCAccess, dir, getenv)
	if err != nil {
		return e, err
	}
	if e.Username == "" || e.Password == "" {
		return e, hint.New("the BMC has no username or no password", "add them in "+config.BMCFile)
	}
	e.TLS, err = tlsConfigFor(entry.BMCAccess, dir)
	return e, err
}

func readPassword(access config.BMCAccess, dir string, getenv func(string) string) (config.Secret, error) {
	switch {
	case access.PasswordEnv != "":
		password := getenv(access.PasswordEnv)
		if password == "" {
			return "", emptyVariableError(access.PasswordEnv)
		}
		return config.Secret(password), nil
	case access.PasswordFile != "":
		text, err := readFrom(dir, access.PasswordFile)
		if withPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = withPath.Err // the path may be the password itself
		}
		if err != nil {
			return "", hint.Errorf("cannot read the file that passwordFile names: %w", err).
				WithHint("in %s correct that path, or set the password itself as password", config.BMCFile)
		}
		return config.Secret(strings.TrimRight(string(text), "\r\n")), nil
	}
	return access.Password, nil
}

var variableName = regexp.MustCompile(`^[A-Z]+(_[A-Z0-9]+)+$`)

// emptyVariableError quotes only what is clearly a name, since a password may be under the wrong key.
func emptyVariableError(name string) error {
	if variableName.MatchString(name) {
		return hint.Errorf("the variable %s is empty", name).WithHint("set it to the BMC's password")
	}
	return hint.Errorf("the variable that passwordEnv names is empty").
		WithHint("set it to the BMC's password, or in %s set the password itself as password", config.BMCFile)
}

func readFrom(dir, path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return yamldoc.ReadText(path)
}

// fingerprintError holds the fingerprint of a certificate that is not the pinned one.
type fingerprintError [sha256.Size]byte

func (e fingerprintError) Error() string {
	return fmt.Sprintf("its TLS certificate has another fingerprint, %x", e[:])
}

func tlsConfigFor(access config.BMCAccess, dir string) (*tls.Config, error) {
	isLegacy := access.LegacyTLS != nil && *access.LegacyTLS
	trust := &tls.Config{
		InsecureSkipVerify: access.DisableCertificateVerification != nil && *access.DisableCertificateVerification,
		CipherSuites:       cipherSuites(isLegacy),
	}
	if isLegacy {
		trust.MinVersion = tls.VersionTLS10
	}
	if access.CAFile != "" {
		roots, err := readCAs(dir, access.CAFile)
		if err != nil {
			return nil, hint.Wrap(err, "correct caFile in "+config.BMCFile)
		}
		trust.RootCAs = roots
	}
	want, err := access.CertificateSum()
	if want != nil {
		trust.InsecureSkipVerify = true
		trust.VerifyConnection = func(state tls.ConnectionState) error {
			if sum := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(sum[:], want) {
				return fingerprintError(sum)
			}
			return nil
		}
	}
	return trust, err
}

func cipherSuites(isLegacy bool) []uint16 {
	// Many BMCs offer only RSA key exchange, which Go leaves out unless it is listed.
	suites := []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384}
	for _, suite := range tls.CipherSuites() {
		suites = append(suites, suite.ID)
	}
	for _, suite := range tls.InsecureCipherSuites() {
		if isLegacy && strings.Contains(suite.Name, "_CBC_") {
			suites = append(suites, suite.ID)
		}
	}
	return suites
}

func readCAs(dir, path string) (*x509.CertPool, error) {
	text, err := readFrom(dir, path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
