//go:build linux

package lab

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

// AddUnlisted adds a server with a fake BMC that controls it.
func (l *Lab) AddUnlisted(m Machine) (*Guest, *bmctest.BMC, error) {
	guest, err := l.Add(m)
	if err != nil {
		return nil, nil, err
	}
	var macs []string
	for port := range guest.Ports {
		macs = append(macs, m.MAC(port))
	}
	controller := bmctest.Plain(fmt.Sprint(m.Number), macs...)
	controller.Machine = guest
	guest.locked(func() { guest.rebootsIntoCD = controller.Reboot })
	listener, err := tls.Listen("tcp", Gateway+":0", &tls.Config{Certificates: []tls.Certificate{l.ca.Server(Gateway)}})
	if err != nil {
		return nil, nil, err
	}
	serve(listener, controller)
	guest.BMC = listener.Addr().String()
	return guest, controller, nil
}

// AddWithBMC is AddUnlisted, and lists the BMC in bmc.yaml.
func (l *Lab) AddWithBMC(m Machine) (*Guest, *bmctest.BMC, error) {
	guest, controller, err := l.AddUnlisted(m)
	if err != nil {
		return nil, nil, err
	}
	writeErr := os.WriteFile(filepath.Join(l.Assets(), "bmc-ca.pem"), []byte(l.ca.PEM()), 0o644)
	editErr := l.Edit("bmc.yaml", func(file Object) {
		hosts, _ := file["hosts"].([]any)
		file["defaults"] = Object{"username": bmctest.Username, "password": bmctest.Password, "caFile": "bmc-ca.pem"}
		address := "redfish-virtualmedia://" + guest.BMC + bmctest.SystemPath
		file["hosts"] = append(hosts, Object{"macAddress": m.MAC(0), "address": address})
	})
	return guest, controller, errors.Join(writeErr, editErr)
}
