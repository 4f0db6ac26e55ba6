package sheet

import (
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bareboot/bareboot/pkg/config"
)

// plainSheet is only parsed: nothing connects to its addresses.
const plainSheet = `hostname,role,bmc,username,password,ip,mac
a,master,bmc-a.invalid,admin,s3cret,192.0.2.20/25,
b,worker,,,,,52:54:00:00:02:0a
`

func read(t *testing.T, text string) (s *Sheet, warnings []string, err error) {
	path := filepath.Join(t.TempDir(), "hosts.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	s, err = Read(path, "", func(format string, args ...any) {
		warnings = append(warnings, strings.TrimPrefix(fmt.Sprintf(format, args...), path))
	})
	return s, warnings, err
}

// parse returns the first cluster's hosts, with only what callers see of them.
func parse(t *testing.T, text string) (hosts []Host, warnings []string, err error) {
	s, warnings, err := read(t, text)
	if err != nil {
		return nil, warnings, err
	}
	for _, host := range s.Clusters[0].Hosts {
		host.stated = nil
		hosts = append(hosts, host)
	}
	return hosts, warnings, nil
}

func TestSheetsAsPeopleSaveThem(t *testing.T) {
	replace := func(old, replacement string) string { return strings.ReplaceAll(plainSheet, old, replacement) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(",", "\t"))
	require.NoError(t, err)
	for _, test := range []struct {
		name, text   string
		lineA, lineB int
	}{
		{"plain", plainSheet, 2, 3},
		{"BOM and CRLF", "\ufeff" + replace("\n", "\r\n"), 2, 3},
		{"CR", replace("\n", "\r"), 2, 3},
		{"UTF-16 with tabs", utf16, 2, 3},
		{"semicolons after Excel's sep line", "sep=;\n" + replace(",", ";"), 3, 4},
		{"bars with padding", replace(",", " | "), 2, 3},
		{"a title, empty rows and empty columns", "Rack 4, \"hostname\" list,,\n,,,\n\n" + replace("\n", ",,\n,,,\n"), 6, 8},
		{"a comment and no final newline", strings.TrimSpace(replace("\nb,", "\n# c,worker\nb,")), 2, 4},
		{"other names, order and spellings", "MAC Address, Password ,BMC IP,ROLE,User Name,Host Name,IP address\n" +
			",\"s3cret\",bmc-a.invalid,Control-Plane,admin, A ,192.0.2.20/25\n52-54-00-00-02-0A,,,Compute,,b,DHCP\n", 2, 3},
		{"the header again", replace("\nb,", "\nhostname,role,bmc,username,password,ip,mac\nb,"), 2, 4},
		{"a MAC without separators", replace("52:54:00:00:02:0a", "52540000020A"), 2, 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			rows, warnings, err := parse(t, test.text)
			require.NoError(t, err)
			assert.Empty(t, warnings)
			assert.Equal(t, []Host{
				{
					Line: test.lineA, Hostname: "a", Role: "master", BMC: "bmc-a.invalid", Username: "admin", Password: "s3cret",
					Network: Network{IPv4: Address{IP: netip.MustParseAddr("192.0.2.20"), PrefixLength: 25}},
				},
				{Line: test.lineB, Hostname: "b", Role: "worker", MACs: []string{"52:54:00:00:02:0a"}},
			}, rows)
		})
	}
}

func TestPasswordsAreKeptAsWritten(t *testing.T) {
	rows, warnings, err := parse(t, "password,hostname,bmc,user,rolle\n#1,a,x.invalid,admin\n\"p,w \",b,y.invalid,admin\n")
	require.NoError(t, err)
	require.Len(t, rows, 2)
	assert.Equal(t, "#1", string(rows[0].Password))
	assert.Equal(t, "p,w ", string(rows[1].Password))
	assert.Equal(t, []string{
		`: the column "rolle" is not used; did you mean "role"?`,
		":3: the password starts or ends with a space, which is kept; remove it if it is not part of the password",
	}, warnings)
}

func TestSheetProblems(t *testing.T) {
	const mac = "52:54:00:00:02:0b"
	for _, test := range []struct{ text, want string }{
		{plainSheet + ",,,,,," + mac, "4 hostname: a value is required"},
		{plainSheet + "é,,,,,," + mac, "4 hostname: invalid hostname"},
		{plainSheet + "c,s3cret,,,,," + mac, "4 role: invalid role"},
		{plainSheet + "c,,,,,s3cret," + mac, "4 ip: invalid IP address"},
		{plainSheet + "c,,,,,,5.254E+11", "4 mac: invalid MAC address"},
		{plainSheet + "c,,,,,," + mac + ":00:00", "4 mac: invalid MAC address"},
		{plainSheet + "c,,,,,,", "4 bmc: the host has neither a BMC nor a MAC"},
		{plainSheet + "c,,,,,192.0.2.21,;", "4 bmc: the host has neither a BMC nor a MAC"},
		{plainSheet + "c,,https://admin:s3cret@x.invalid,admin,pw", "4 bmc: invalid BMC address"},
		{plainSheet + "c,,x.invalid,admin", "4 password: the BMC has no username or no password"},
		{plainSheet + "c,,x.invalid,admin,s3cret\xe9", "4 password: the cell is not UTF-8"},
		{plainSheet + "c,,x.invalid,admin,s3\"cret", "4 : a quote is out of place"},
		{plainSheet + "c,,x.invalid,admin,s3cret,,,more", "4 : the row has more cells than the header"},
		{plainSheet + "B,,,,,," + mac, "4 hostname: duplicate hostname; first used on line 3"},
		{plainSheet + "c,,https://BMC-A.invalid/,admin,pw", "4 bmc: duplicate BMC address; first used on line 2"},
		{plainSheet + "c,,,,,192.0.2.20," + mac, "4 ip: duplicate IP address; first used on line 2"},
		{plainSheet + "c,,,,,," + mac + " 52-54-00-00-02-0A", "4 mac: duplicate MAC address; first used on line 3"},
		{plainSheet + "#REF!,,,,,," + mac, "4 hostname: the cell holds the error of a formula"},
		{plainSheet + "c,,x.invalid,admin,1.23457E+19", "4 password: the spreadsheet has turned the value into a number"},
		{plainSheet + "c,,192168111010,admin,s3cret", "4 bmc: invalid BMC address"},
		{plainSheet + "c,,192.0.2.9/24,admin,s3cret", "4 bmc: invalid BMC address"},
		{"hostname,bmc,user,passwordEnv\na,x.invalid,admin,s3cret!", "2 passwordEnv: invalid name of an environment variable"},
		{"hostname,bmc,user,password,passwordEnv\na,x.invalid,admin,s3cret,PW", "2 passwordEnv: the BMC has both"},
		{"hostname,mac,Gateway,gateway\na," + mac, "1 gateway: duplicate column"},
		{"title\nhostname,mac,name\na," + mac, "2 hostname: duplicate column"},
		{"hostname,mac\n,\n", "1 : there is no host below the header"},
	} {
		t.Run(test.want, func(t *testing.T) {
			problems := problemsOf(t, test.text)
			require.Len(t, problems, 1)
			problem := problems[0]
			assert.Contains(t, fmt.Sprintf("%d %s: %s", problem.Line, problem.Field, problem.Message), test.want)
			assert.NotEmpty(t, problem.Remedy)
			assert.NotContains(t, problem.String(), "s3cret")
		})
	}
}

func problemsOf(t *testing.T, text string) config.Diagnostics {
	_, _, err := parse(t, text)
	var invalid *config.Error
	require.ErrorAs(t, err, &invalid)
	return invalid.Diagnostics
}

func TestSheetLimits(t *testing.T) {
	problems := problemsOf(t, "hostname,mac\n"+strings.Repeat("a,b,c\n", 1000))
	require.Len(t, problems, 101)
	assert.Equal(t, "the rest of the file was not read", problems[100].Message)

	large := "hostname,mac\n"
	for i := range 2001 {
		large += fmt.Sprintf("h%d,52540000%04x\n", i, i)
	}
	problems = problemsOf(t, large)
	require.Len(t, problems, 1)
	assert.Equal(t, "there are more than 2000 hosts in one cluster", problems[0].Message)
	assert.Equal(t, 2002, problems[0].Line)
}

func TestFilesThatAreNotSheets(t *testing.T) {
	for _, text := range []string{"", "a,b\n1,2\n", "hostname,notes\na,b\n", strings.Repeat("\n", 101) + plainSheet} {
		_, _, err := parse(t, text)
		assert.ErrorContains(t, err, "has no header row with a hostname column; save it as CSV", text)
	}
	for text, want := range map[string]string{
		zipMagic + plainSheet: "cannot be read as an .xlsx workbook", oleMagic: "is an .xls file or an encrypted workbook",
		strings.Repeat("x", 9<<20): "over the limit of 8 MiB",
	} {
		_, _, err := parse(t, text)
		assert.ErrorContains(t, err, want)
	}
	_, err := Read(filepath.Join(t.TempDir(), "missing.csv"), "", nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, "; use Discover.Sheet with the path of a CSV file")
}
