// Package config reads the input files of an asset directory, applies their
// defaults, and reports each problem with its file and line.
//
// # Loading and validating
//
// [Load] and [LoadFS] read the files of an install; [LoadNodes] and [LoadNodesFS]
// read those for adding nodes to a running cluster. They never fail. Call
// [Config.Validate] for the problems, and [Diagnostics.HasErrors] to learn whether
// any stops a build. Each [Diagnostic] has a stable id from [CheckIDs].
//
// # Building and editing a Config
//
// A [Config] or a [Host] may also be built by hand, unmarshalled, or edited after
// loading. The methods read the current value and do not change it. Validate
// applies the defaults of install-config.yaml to a copy.
//
// What Validate says about the text of a loaded file, such as a syntax error or a
// key that is unknown, deprecated or without effect, remains after an edit.
// Positions also refer to the files as they were loaded.
//
// # Compatibility
//
// Exported names, JSON keys and check ids are kept in later releases, including
// those marked as deprecated. Structs may gain fields, so use keyed literals.
// Checks may be added, and the wording of messages may change.
package config
