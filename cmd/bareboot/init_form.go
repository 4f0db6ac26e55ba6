package main

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"charm.land/huh/v2"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/bundles"
	"github.com/bareboot/bareboot/internal/workflow/initialize"
)

// question asks for the value of one flag.
type question struct {
	title, help string
	check       func(answer string) error
	isOptional  bool
}

var questions = map[option.Name]question{
	option.Sheet:        {"Sheet of hosts", "A CSV or .xlsx file. Leave it empty for a single node.", checkFile, true},
	option.ClusterName:  {"Cluster name", "The API will be at api.<name>.<domain>.", checkWord, false},
	option.Domain:       {"Base domain", "Such as example.com.", checkWord, false},
	option.Release:      {"Release", "Such as 4.20.2, 4.20 for its newest patch, or 4.20-okd.", release.CheckName, false},
	option.Bundle:       {"Bundle", "The directory that `bareboot bundle create` has filled.", checkDirectory, false},
	option.PullSecret:   {"Pull secret", "The file from console.redhat.com/openshift/install/pull-secret.", checkPullSecret, false},
	option.SSHKey:       {"Public SSH key", "A file such as ~/.ssh/id_ed25519.pub.", checkFile, false},
	option.NodeIP:       {"The node's address", "With its prefix length, such as 192.168.111.20/24.", checkPrefix, false},
	option.MACAddress:   {"The node's MAC", "Leave it empty if DHCP gives the node its address.", checkWord, true},
	option.RendezvousIP: {"Rendezvous IP", "The address that DHCP reserves for one master.", checkAddresses, false},
	option.PrefixLength: {"Prefix length", "Such as 24, for 255.255.255.0.", checkPrefixLength, false},
	option.Gateway:      {"Gateway", "The hosts' default gateway.", checkAddresses, false},
	option.DNS:          {"DNS servers", "Their addresses, with commas between them.", checkAddresses, false},
	option.APIVIPs:      {"API VIP", "A free address of the hosts' subnet.", checkAddresses, false},
	option.IngressVIPs:  {"Ingress VIP", "Another free address of that subnet, for the applications.", checkAddresses, false},
}

// initForm sets flags from the user's answers.
type initForm struct {
	flags *pflag.FlagSet
	asked []option.Name
}

// ask returns the error itself once it has nothing new to ask.
func (f *initForm) ask(ctx context.Context, missing *initialize.MissingError) error {
	names := f.choose(missing.Options)
	if len(names) == 0 {
		return missing
	}
	answers := make([]string, len(names))
	// One question at a time fits any console.
	var groups []*huh.Group
	for i, name := range names {
		q := questions[name]
		input := huh.NewInput().Title(q.title + " (--" + flagOf[name] + ")").Description(q.help)
		groups = append(groups, huh.NewGroup(input.Value(&answers[i]).Validate(q.validate)))
	}
	err := huh.NewForm(groups...).WithTheme(huh.ThemeFunc(huh.ThemeBase)).WithOutput(os.Stderr).RunWithContext(ctx)
	if errors.Is(err, huh.ErrUserAborted) || ctx.Err() != nil {
		return context.Canceled
	}
	if err != nil {
		return err
	}
	f.asked = append(f.asked, names...)
	for i, name := range names {
		if answer := tidyAnswer(answers[i]); answer != "" {
			if err := f.flags.Set(flagOf[name], answer); err != nil {
				return err
			}
		}
	}
	return nil
}

// choose leaves for a later round what an answer of this one may make needless.
func (f *initForm) choose(missing []option.Name) []option.Name {
	if slices.Contains(missing, option.NodeIP) {
		if !slices.Contains(f.asked, option.Sheet) {
			return []option.Name{option.Sheet}
		}
		if !slices.Contains(missing, option.MACAddress) && !f.flags.Changed(flagOf[option.MACAddress]) {
			missing = append(slices.Clone(missing), option.MACAddress)
		}
	}
	return slices.DeleteFunc(slices.Clone(missing), func(name option.Name) bool {
		return slices.Contains(f.asked, name) || name == option.PullSecret && slices.Contains(missing, option.Release)
	})
}

func (q question) validate(answer string) error {
	switch answer = tidyAnswer(answer); {
	case answer != "":
		if err := q.check(answer); err != nil {
			return errors.New(withFlagNames(err.Error()))
		}
	case !q.isOptional:
		return errors.New("a value is required")
	}
	return nil
}

// tidyAnswer does what a shell would do to a flag's value.
func tidyAnswer(answer string) string {
	answer = strings.Trim(strings.ReplaceAll(strings.TrimSpace(answer), ", ", ","), `"'`)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(answer, "~/") {
		return filepath.Join(home, answer[2:])
	}
	return answer
}

func checkFile(path string) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return errors.New("there is no such file")
	}
	return nil
}

func checkDirectory(path string) error {
	_, err := os.ReadDir(path)
	return err
}

func checkPullSecret(path string) error {
	_, err := bundles.ReadPullSecret(path)
	return err
}

func checkWord(answer string) error {
	if strings.ContainsAny(answer, " _/") {
		return errors.New("it cannot have spaces, underscores or slashes")
	}
	return nil
}

func checkAddresses(answer string) error {
	for text := range strings.SplitSeq(answer, ",") {
		if _, err := netip.ParseAddr(text); err != nil {
			return errors.New("invalid IP address")
		}
	}
	return nil
}

func checkPrefix(answer string) error {
	if _, err := netip.ParsePrefix(answer); err != nil {
		return errors.New("write it as in 192.168.111.20/24")
	}
	return nil
}

func checkPrefixLength(answer string) error {
	if length, err := strconv.Atoi(answer); err != nil || length < 1 || length > 128 || answer[0] == '0' {
		return errors.New("write a number from 1 to 128")
	}
	return nil
}
