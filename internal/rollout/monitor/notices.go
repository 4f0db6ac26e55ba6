package monitor

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	registrationProblem = "registration"
	// Each request starts a process on the host.
	noticeInterval = 15 * time.Second
	// A host that is too busy to answer is left alone for busyInterval, and its last answer stands for noticeLife.
	busyInterval = time.Minute
	noticeLife   = 5 * time.Minute
	// maxAsked limits the missing hosts that one poll asks.
	maxAsked = 16
)

// screen is what a host's login screen says. It is the zero value if the host does not answer.
type screen struct {
	notices       []assisted.Notice
	askAt, readAt time.Time
}

func (s screen) isRead() bool { return !s.readAt.IsZero() }

// refreshed asks the host again, unless that was done just now.
func (s screen) refreshed(ctx context.Context, service *assisted.Client, host netip.Addr, now time.Time) screen {
	if now.Before(s.askAt) {
		return s
	}
	notices, err := service.Notices(ctx, host)
	if err == nil {
		return screen{notices: notices, askAt: now.Add(noticeInterval), readAt: now}
	}
	if kind, _ := netcause.Of(err); kind != netcause.Timeout && kind != netcause.Dropped {
		return screen{askAt: now.Add(noticeInterval)}
	}
	if now.Sub(s.readAt) > noticeLife {
		s = screen{}
	}
	s.askAt = now.Add(busyInterval)
	return s
}

// readScreens refreshes those of the rendezvous host, and of the missing hosts whose address is known.
func (m *Install) readScreens(ctx context.Context, hosts []status.Host) {
	addresses := []netip.Addr{m.State.Install.RendezvousIP}
	for _, absent := range m.absentees(hosts) {
		if len(absent.Addresses) > 0 && len(addresses) <= maxAsked && !slices.Contains(absent.Addresses, addresses[0]) {
			addresses = append(addresses, absent.Addresses[0])
		}
	}
	screens, now := make([]screen, len(addresses)), m.now()
	var group sync.WaitGroup
	for i, address := range addresses {
		group.Go(func() { screens[i] = m.screens[address].refreshed(ctx, m.Service, address, now) })
	}
	group.Wait()
	m.screens = map[netip.Addr]screen{}
	for i, address := range addresses {
		m.screens[address] = screens[i]
	}
}

func (m *Install) rendezvousScreen() screen { return m.screens[m.State.Install.RendezvousIP] }

// addScreens adds what the hosts report to what the report already says.
func (m *Install) addScreens(report *status.Report) {
	for _, problem := range m.rendezvousScreen().problems("The rendezvous host") {
		if !repeats(problem, *report) {
			report.Problems = append(report.Problems, problem)
		}
	}
	for i := range report.Hosts {
		host := &report.Hosts[i]
		if host.Status != status.Missing || len(host.Addresses) == 0 {
			continue
		}
		address, _ := netip.ParseAddr(host.Addresses[0])
		if own := m.screens[address]; own.isRead() && host.Info == notAppeared {
			host.Info = "It runs the image, and has not reported yet"
			if address != m.State.Install.RendezvousIP {
				host.Problems = own.problems("It")
			}
		}
	}
}

// repeats reports whether a line of the rendezvous host's screen tells of what was worked out from the service's reply.
func repeats(problem status.Problem, report status.Report) bool {
	isUnknown := func(host status.Host) bool { return has(host.Problems, unknownHostProblem) }
	return has(report.Problems, problem.ID) ||
		has(report.Problems, preparationProblem) && strings.Contains(problem.Message, "preparation failed") ||
		has(report.Problems, tooManyHostsProblem) && strings.Contains(problem.Message, "hosts have booted") ||
		problem.ID == "console/macs" && slices.ContainsFunc(report.Hosts, isUnknown)
}

func has(problems []status.Problem, id string) bool {
	return slices.ContainsFunc(problems, func(problem status.Problem) bool { return problem.ID == id })
}

// problems returns one for each topic that has any.
func (s screen) problems(who string) []status.Problem {
	var problems []status.Problem
	for _, notice := range s.notices {
		text, ok := notice.Problem()
		if !ok {
			continue
		}
		id := "console/" + strings.TrimLeft(notice.Topic, "0123456789-")
		if match := cannotRegister.FindStringSubmatch(text); match != nil {
			problems = append(problems, refusal(who, match[1], ClientReason(match[2])))
		} else if last := len(problems) - 1; last >= 0 && problems[last].ID == id {
			problems[last].Message += "; " + strings.TrimRight(text, ". ")
		} else {
			problems = append(problems, status.Problem{ID: id, Message: who + " reports: " + strings.TrimRight(text, ". ")})
		}
	}
	return problems
}

func refusal(who, what, reason string) status.Problem {
	return status.Problem{
		ID: registrationProblem, Message: who + " cannot register the " + what + ": " + strings.TrimRight(oneLine(reason), ".: "),
		Remedy: "it keeps trying; if the reason is in the files, correct them" + apply,
	}
}

// These follow bareboot-install, and the log of the release's client, whose line it may have cut short.
var (
	cannotRegister = regexp.MustCompile(`^cannot register the ([a-z-]+), still trying: (.*)`)
	logMessage     = regexp.MustCompile(`\bmsg="((?:[^"\\]|\\.)*)`)
	replyReason    = regexp.MustCompile(`Code: \d+ Href: .*? Reason: (?:1 error occurred: \* )?(.+)`)
)

const gaveUp = "so it is not tried again"

// ClientReason takes the service's reason out of a line of the client's log, whose time would make each try look like news.
func ClientReason(line string) string {
	if match := logMessage.FindStringSubmatch(line); match != nil {
		line = match[1]
		if unquoted, err := strconv.Unquote(`"` + line + `"`); err == nil {
			line = unquoted
		}
	}
	line = oneLine(line)
	if match := replyReason.FindStringSubmatch(line); match != nil {
		return match[1]
	}
	return line
}

// containing returns the first line that has a text, without the marker of a problem.
func (s screen) containing(text string) string {
	for _, notice := range s.notices {
		if line, _ := notice.Problem(); strings.Contains(line, text) {
			return line
		}
	}
	return ""
}
