// Package initialize writes complete asset directories from a sheet of hosts, and updates them when the sheet changes.
package initialize

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/discover"
	"github.com/bareboot/bareboot/pkg/config"
)

// Result says what a run did.
type Result struct {
	Release string `json:"release"`
	// HasClusters is set if each cluster has a directory below the one that was named.
	HasClusters bool      `json:"fleet"`
	Clusters    []Cluster `json:"clusters"`
	// Files were written, and Edited were left alone because the user has changed them.
	Files  []string `json:"files"`
	Edited []string `json:"edited"`
	// Replaced has the files of the user's that Force has replaced or removed.
	Replaced []Replaced `json:"replaced"`
	// Dropped has the directories of clusters that the sheet no longer lists.
	Dropped []string `json:"dropped"`
	// Confirm has the guesses.
	Confirm []string `json:"confirm"`
}

// Replaced is a file, and the copy of what it held.
type Replaced struct {
	File   string `json:"file"`
	Backup string `json:"backup"`
}

// Cluster is one cluster of the sheet.
type Cluster struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
	// Hosts counts all, and BMCs those that have one.
	Hosts   int     `json:"hosts"`
	BMCs    int     `json:"bmcs"`
	Outcome Outcome `json:"outcome"`
}

// Outcome is what became of a cluster's files.
type Outcome string

// Held means that the files stay as they were, because the cluster's hosts have been booted.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Held      Outcome = "held"
)

// run is one run of Run.
type run struct {
	workflow.Options
	request Request
	// earlier is the last run's, and answers are this one's.
	earlier assetdir.Origin
	answers assetdir.Answers

	sheet      *sheet.Sheet
	survey     *discover.Survey
	pullSecret []byte
	mirrors    mirror.Rules
	// earlierRelease is that of bareboot.yaml. lock is nil if the release needed no lookup.
	earlierRelease string
	lock           *release.Release

	// shared has the files of the directory itself, if each cluster has its own below it.
	shared   render.Files
	clusters []clusterFiles
	result   Result
}

// clusterFiles are named from the cluster's directory, whose name with a slash is prefix. That is empty for the directory itself.
type clusterFiles struct {
	*sheet.Cluster
	prefix string
	files  render.Files
}

// Run writes all that changes, or nothing. It returns a *MissingError before it reads any BMC or registry.
func Run(ctx context.Context, options workflow.Options, request Request) (Result, error) {
	r := &run{Options: options.WithDefaults(), request: request}
	for _, step := range []func(context.Context) error{
		r.recall, r.readSheet, r.checkLayout, r.checkUpdateBooted, r.pinRelease, r.render, r.write,
	} {
		if err := step(ctx); err != nil {
			return Result{}, err
		}
	}
	r.result.Release, r.result.HasClusters, r.result.Confirm = r.Release, r.sheet.NamesClusters(), r.survey.Confirm
	return r.result, nil
}

// readSheet leaves every cluster complete, with the roles of its hosts.
func (r *run) readSheet(context.Context) (err error) {
	var warnings []string
	defer func() {
		// The caller may ask for what is missing, and run again.
		if !errors.As(err, new(*MissingError)) || !r.request.IsInteractive {
			for _, warning := range warnings {
				r.Warnf("%s", warning)
			}
		}
	}()
	if r.request.Sheet == "" {
		r.sheet, err = sheet.SingleNode(r.request.NodeIP, r.request.NodeMAC)
	} else {
		r.sheet, err = sheet.Read(r.request.Sheet, r.request.Worksheet, func(format string, args ...any) {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		})
	}
	if err != nil {
		return err
	}
	defaults, err := r.request.defaults(r.sheet)
	if err != nil {
		return err
	}
	if r.survey, err = discover.NewSurvey(r.Options, r.request.Request, r.sheet); err != nil {
		return err
	}
	for _, cluster := range r.sheet.Clusters {
		r.sheet.Complete(cluster, defaults)
		r.assignRoles(cluster)
	}
	r.checkClusters()
	if err := r.sheet.Err(); err != nil {
		return err
	}
	return r.findMissing()
}

// checkLayout keeps one directory from being both a cluster and the home of several.
func (r *run) checkLayout(context.Context) error {
	switch hasClusters := r.sheet.NamesClusters(); {
	case hasClusters && r.checksumOf(config.InstallConfigFile) != "":
		return hint.Errorf("%s holds one cluster, and the sheet's column %s asks for a directory for each",
			r.Dir, r.sheet.Title(sheet.ClusterName)).
			WithHint("use another %s, or remove that column", option.Dir)
	case hasClusters && r.answers.SiteServer != "":
		return hint.Errorf("%s is for one cluster, and the sheet names several", option.SiteServer).
			WithHint("leave it out, and add siteServer to each site's %s", config.SettingsFile)
	case !hasClusters && r.earlier.HasClusters:
		return hint.Errorf("%s holds a directory for each cluster, and no cluster column names them", r.Dir).
			WithHint("add that column to the sheet, or use another %s", option.Dir)
	}
	return nil
}

func (r *run) checkUpdateBooted(context.Context) error {
	for _, name := range r.request.UpdateBooted {
		if !slices.ContainsFunc(r.sheet.Clusters, func(cluster *sheet.Cluster) bool { return r.nameOf(cluster) == name }) {
			return hint.Errorf("%s names no cluster of the sheet", option.UpdateBooted.Is(name)).
				WithHint("give its name without the domain")
		}
	}
	return nil
}
