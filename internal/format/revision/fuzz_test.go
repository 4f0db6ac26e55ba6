package revision_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/revision"
)

func FuzzCompare(f *testing.F) {
	f.Add(`{"format":1,"settings":{"release":"a","sshKey":"sha256:1"},"hosts":[{"name":"a","macs":["1"],"addresses":["192.0.2.1"]},{"macs":["2"]}]}`,
		`{"format":1,"hosts":[{"name":"b","macs":["1","3"],"network":"sha256:2","fencedByName":true},{}],"outdated":[{"macs":["4"],"removed":true}]}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		before, firstErr := revision.Parse([]byte(first))
		after, secondErr := revision.Parse([]byte(second))
		if firstErr != nil || secondErr != nil {
			return
		}
		text, err := json.Marshal(after)
		require.NoError(t, err)
		again, err := revision.Parse(text)
		require.NoError(t, err)
		require.Equal(t, after.Sum(), again.Sum())

		for _, change := range revision.Compare(before, after) {
			require.NotRegexp(t, `(?m)^sha256:`, change.From[:min(len(change.From), 7)]+"\n"+change.To[:min(len(change.To), 7)])
		}
		// Each host of either side is in one pair.
		paired, outdated := map[*revision.Host]int{}, after.Outdated
		for _, pair := range revision.Pairs(before.Hosts, after.Hosts) {
			paired[pair.Before]++
			paired[pair.After]++
			outdated = append(outdated, pair.Outdated()...)
		}
		for _, hosts := range [][]revision.Host{before.Hosts, after.Hosts} {
			for i := range hosts {
				require.Equal(t, 1, paired[&hosts[i]])
			}
		}
		for _, entry := range revision.KeepOut(outdated, after.Hosts) {
			for _, host := range after.Hosts {
				require.False(t, entry.IsRemoved && host.SharesMAC(entry.MACs), "a listed host is kept out as removed")
			}
		}
	})
}
