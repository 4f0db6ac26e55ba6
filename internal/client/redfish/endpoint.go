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
	"github.com/bareboot/bareboot/pkg/config"
)

// Endpoint is all that it takes to log in to one BMC.
type Endpoint struct {
	Address  bmcaddr.Address
	Username string
	Password config.Secret
	TLS      *tls.Config
	// Serial, if set, is the serial number that the system must have.
	Serial string
	// Logger, if set, gets a Debug record for each request, and a warning about a session that may be left open.
	Logger *slog.Logger
	// Warn, if set, gets that warning instead.
	Warn func(string)
	// Tick scales every pause and time limit. Zero means a second.
	Tick time.Duration
}

// NewEndpoint reads the password and the CA that an entry names. Paths start from dir.
func NewEndpoint(entry config.BMCHost, dir string, getenv func(string) string) (Endpoint, error) {
	address, err := bmcaddr.Parse(entry.Address)
	if err != nil {
		return Endpoint{}, fmt.Errorf("the BMC's address cannot be used: %w; give a Redfish address in %s", err, config.BMCFile)
	}
	e := Endpoint{Address: address, Username: entry.Username, Password: entry.Password, Serial: entry.SerialNumber}
	switch {
	case entry.PasswordEnv != "":
		if e.Password = config.Secret(getenv(entry.PasswordEnv)); e.Password == "" {
			return e, emptyVariable(entry.PasswordEnv)
		}
	case entry.PasswordFile != "":
		text, err := readFrom(dir, entry.PasswordFile)
		if withPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = withPath.Err // the path may be the password itself
		}
		if err != nil {
			return e, fmt.Errorf("cannot read the file that passwordFile names: %w; in %s give its path there, or the password itself as password", err, config.BMCFile)
		}
		e.Password = config.Secret(strings.TrimRight(string(text), "\r\n"))
	}
	if e.Username == "" || e.Password == "" {
		return e, fmt.Errorf("the BMC has no username or no password; add them in %s", config.BMCFile)
	}
	e.TLS, err = trustOf(entry.BMCAccess, dir)
	return e, err
}

var variableName = regexp.MustCompile(`^[A-Z]+(_[A-Z0-9]+)+$`)

// emptyVariable quotes only what is plainly a name, and no password in the wrong key.
func emptyVariable(name string) error {
	if variableName.MatchString(name) {
		return fmt.Errorf("the variable %s is empty; set it to the BMC's password", name)
	}
	return fmt.Errorf("the variable that passwordEnv names is empty; set it to the BMC's password, or in %s give the password itself as password", config.BMCFile)
}

func readFrom(dir, path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return yamldoc.ReadText(path)
}

// errFingerprint is final, as other failures of trust are.
var errFingerprint = errors.New("its TLS certificate has another fingerprint")

func trustOf(access config.BMCAccess, dir string) (*tls.Config, error) {
	trust := &tls.Config{InsecureSkipVerify: access.DisableCertificateVerification != nil && *access.DisableCertificateVerification}
	// Many BMCs offer only RSA key exchange, which Go leaves out unless it is listed.
	trust.CipherSuites = []uint16{tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384}
	for _, suite := range tls.CipherSuites() {
		trust.CipherSuites = append(trust.CipherSuites, suite.ID)
	}
	if access.LegacyTLS != nil && *access.LegacyTLS {
		trust.MinVersion = tls.VersionTLS10
		for _, suite := range tls.InsecureCipherSuites() {
			if strings.Contains(suite.Name, "_CBC_") {
				trust.CipherSuites = append(trust.CipherSuites, suite.ID)
			}
		}
	}
	if access.CAFile != "" {
		text, err := readFrom(dir, access.CAFile)
		if trust.RootCAs = x509.NewCertPool(); err == nil && !trust.RootCAs.AppendCertsFromPEM(text) {
			err = fmt.Errorf("%s holds no PEM certificate", access.CAFile)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; correct caFile in %s", err, config.BMCFile)
		}
	}
	want, err := access.CertificateSum()
	if want != nil {
		trust.InsecureSkipVerify = true
		trust.VerifyConnection = func(state tls.ConnectionState) error {
			if sum := sha256.Sum256(state.PeerCertificates[0].Raw); !bytes.Equal(sum[:], want) {
				return fmt.Errorf("%w, %x", errFingerprint, sum)
			}
			return nil
		}
	}
	return trust, err
}
