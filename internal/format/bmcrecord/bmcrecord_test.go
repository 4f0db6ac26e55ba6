package bmcrecord_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/bmcrecord"
)

func redacted(path, body string, secrets ...string) bmcrecord.Reply {
	reply := bmcrecord.Reply{Path: path}
	reply.SetBody([]byte(body))
	names := []string{"rack7-u12.paris.acme.example", "operator", "r750"}
	return bmcrecord.Recording{Replies: []bmcrecord.Reply{reply}}.Redacted(names, secrets).Replies[0]
}

func fields(t *testing.T, body string) (got map[string]string) {
	text, _ := json.Marshal(redacted("/", body).Body)
	require.NoError(t, json.Unmarshal(text, &got))
	return got
}

func TestWhatIsHidden(t *testing.T) {
	for body, gone := range map[string]string{
		`{"Oem": {"Invented": {"Owner": "Acme Bank", "Sites": ["Paris"]}}}`:                                    "Acme Bank Paris",
		`{"Name": "payroll", "DisplayName": "Société", "Description": "東京", "RAIDType": "RAID1"}`:              "payroll Soci été 東 京",
		`{"Image": "https://deploy:hunter2@files.acme.example/k3xq7token/site.iso?sig=abcd"}`:                  "deploy hunter2 files acme k3xq7token site sig abcd",
		`{"Host": "http://10.1.2.3", "Path": "/k3xq7token/site.iso"}`:                                          "10.1.2.3 k3xq7token",
		`{"Attributes": {"SNMP.1.AgentCommunity": "private", "SSH.1.State": "Open"}}`:                          "private SNMP Open",
		`{"CommunityString": "private", "LicenseKey": "ABCDE-12345", "CertificateString": "-----BEGIN"}`:       "private ABCDE -12345 -----",
		`{"Latitude": 48.8584, "VLANId": 3141, "SerialNumber": 27182818, "Passphrase": 161803}`:                "48.8584 3141 27182818 161803",
		`{"Message": "Operator at 10.1.2.3, IP:fd00:12::5 or ops@acme.example cannot mount nas.corp.lan"}`:     "perator 10.1.2.3 fd00 ops@ acme nas corp",
		`{"Message": "rack7-u12 cannot read nfs://store/k3xq7token"}`:                                          "rack7 store k3xq7token",
		`{"Id": "NIC_B83FD2D7F74A", "b8:3f:d2:d7:f7:4b": {}, "Status": "b83f.d2d7.f74c"}`:                      "B83FD2 b8:3f b83f.",
		`{"@odata.id": "https://other.corp.lan/redfish/v1/Systems/4c4c4544-0035-3410-8050-c6c04f314733"}`:      "other corp 4c4c4544 c6c04f314733",
		`{"Links": {"Own": {"@odata.id": "/redfish/v1/SessionService/Sessions/4242"}}}`:                        "4242",
		`{"UefiTargetBootSourceOverride@Redfish.AllowableValues": ["UsbWwid(0x781,AA010203)/IPv4(10.1.2.3)"]}`: "AA010203 10.1.2.3",
		`{"ServiceTag": "F54P1G3", "Model": "Blade xf54p1g3x", "Id": "Chassis.F54P1G3"}`:                       "F54P1G3 f54p1g3",
		`{"HostName": "ledger.corp.lan", "Id": "vm_ledger", "Message": "no DNS for CORP.LAN"}`:                 "ledger CORP",
		`{"Server": "ntp.corp.lan", "Target": "iqn.2020-01.lan:disk", "Status": "Up at 10.1.2.3"}`:             "corp 2020 10.1.2.3",
		`{"Members@odata.nextLink": "/redfish/v1/Systems?$skiptoken=k3xq7token"}`:                              "k3xq7token",
		`<html>Acme Bank, 10.1.2.3</html>`:                                                                     "Acme 10.1.2.3",
	} {
		file := bmcrecord.Recording{Replies: []bmcrecord.Reply{redacted("/", body)}}.String()
		for word := range strings.FieldsSeq(gone) {
			require.Contains(t, body, word)
			assert.NotContains(t, file, word)
		}
	}
}

func TestWhatIsKept(t *testing.T) {
	const body = `{"@odata.id": "/redfish/v1/Systems/System.Embedded.1/Disk%231", "Id": "Disk.Bay.0:Enclosure.Internal.0-1",
		"Vendor": "Dell", "Model": "PowerEdge R750", "FirmwareVersion": "5.10.50.10", "DateTime": "2024-08-08T18:48:10-05:00",
		"Name": "PERC S150", "Drives": [], "CapacityBytes": 1920383410176, "SizeGiB": 64.0, "Inserted": false, "Image": null,
		"MACAddress": "00:00:00:00:00:00", "UUID": "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF", "AssetTag": "None", "RAIDType": "None",
		"SerialNumber": "To Be Filled By O.E.M.", "MessageId": "IDRAC.2.8.RAC0218", "Message": "See Base.1.0.GeneralError for operators.",
		"Members@odata.nextLink": "/redfish/v1/Systems?$skip=50", "Attributes": {"ServerBoot.1.FirstBootDevice": "VCD-DVD"}}`
	var want bmcrecord.Reply
	want.SetBody([]byte(body))
	assert.Equal(t, want.Body, redacted("/", body, "Dell", "10").Body, "a password may be a part of a term by chance")
}

func TestPseudonymsKeepTheShapeAndAgree(t *testing.T) {
	got := fields(t, `{"MACAddress": "B8:3F:D2:D7:F7:4A", "Other": "b8-3f-d2-d7-f7-4a", "Id": "B83FD2D7F74A", "Next": "B8:3F:D2:D7:F7:4B",
		"DurableName": "600508B1-001C-2F66-07D3-27AE65E786C6", "WWN": "0x600508b1001c2f6607d327ae65e786c6", "SerialNumber": "S6C1NA0T  ",
		"HostName": "master-0", "FQDN": "master-0.acme.example", "Address": "10.1.2.3", "Gateway": "10.1.2.1", "Six": "fd00::5",
		"Image": "http://10.1.2.3/secret/site.iso", "ImageName": "site.iso", "@odata.etag": "W/\"AB12\"", "Password": "x"}`)
	assert.Regexp(t, `^([0-9A-F]{2}:){5}[0-9A-F]{2}$`, got["MACAddress"])
	assert.Equal(t, strings.ToLower(strings.ReplaceAll(got["MACAddress"], ":", "-")), got["Other"])
	assert.Equal(t, strings.ReplaceAll(got["MACAddress"], ":", ""), got["Id"])
	assert.NotEqual(t, got["MACAddress"], got["Next"])
	assert.Regexp(t, `^0x6[0-9a-f]{31}$`, got["WWN"])
	assert.Equal(t, "0x"+strings.ToLower(strings.ReplaceAll(got["DurableName"], "-", "")), got["WWN"])
	assert.Regexp(t, `^[A-Z]\d[A-Z]\d[A-Z]{2}\d[A-Z]  $`, got["SerialNumber"])
	assert.Regexp(t, `^`+got["HostName"]+`\.[a-z]{4}\.[a-z]{7}$`, got["FQDN"])
	assert.Equal(t, []string{"198.18.0.1", "198.18.0.2", "2001:db8::1"}, []string{got["Address"], got["Gateway"], got["Six"]})
	assert.Regexp(t, `^http://198\.18\.0\.1/[a-z]{6}/`+got["ImageName"]+`$`, got["Image"])
	assert.Regexp(t, `^W/"[A-Z]{2}\d\d"$`, got["@odata.etag"])
	assert.Equal(t, bmcrecord.Masked, got["Password"])
}

func TestAPseudonymTakesOnlyItsShapeFromTheValue(t *testing.T) {
	const body = `{"SerialNumber": %q, "MACAddress": %q}`
	assert.Equal(t, fields(t, fmt.Sprintf(body, "CZ21A", "b8:3f:d2:d7:f7:4a")), fields(t, fmt.Sprintf(body, "MX07Q", "e4:3d:1a:13:27:f0")))
}

func TestALinkAndItsRequestAgreeHoweverTheyAreEscaped(t *testing.T) {
	got := redacted("/redfish/v1/Drives/WD%20123456", `{"SerialNumber": "WD 123456", "@odata.id": "/redfish/v1/Drives/WD 123456"}`)
	assert.NotContains(t, got.Path, "123456")
	assert.Equal(t, strings.ReplaceAll(got.Path, "%20", " "), got.Body.(map[string]any)["@odata.id"])
}

func TestOddBodiesStaySmall(t *testing.T) {
	for _, body := range []string{strings.Repeat("[", 5000) + strings.Repeat("]", 5000), strings.Repeat("\xff<p>İ", 5000), `"text"`, ""} {
		file := bmcrecord.Recording{Format: bmcrecord.Format, Replies: []bmcrecord.Reply{redacted("/%zz", body)}}.String()
		assert.Less(t, len(file), 4096)
		_, err := bmcrecord.Parse([]byte(file))
		assert.NoError(t, err)
	}
}

func TestOtherFormatsAreRefused(t *testing.T) {
	for file, want := range map[string]string{`{"format": 2}`: "has format 2", `{}`: "has format 0", `[`: "not a recording"} {
		_, err := bmcrecord.Parse([]byte(file))
		assert.ErrorContains(t, err, want)
	}
}
