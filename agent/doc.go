// Package agent installs OpenShift and OKD on physical servers, as the commands under
// `bareboot agent` do.
//
// Every function works on an asset directory, which holds install-config.yaml,
// agent-config.yaml and optionally bmc.yaml. The directory also keeps the cluster's keys
// and the install's progress, so a later call, or the command line, continues from there.
//
//   - [Validate] checks the files, without the network.
//   - [CreateImage] writes the ISO, for hosts that you boot yourself.
//   - [Provision] boots the hosts through their BMCs, and waits for the cluster.
//   - [Status] polls the install once, and [Credentials] returns the access to the cluster.
//   - [Deprovision] powers the hosts off.
//
// A host that boots the image is erased. No server is changed before
// [BootOptions.Confirm] has agreed.
//
// # Errors
//
// Match errors with [errors.Is] and this package's Err variables, or with [errors.As]:
// invalid input files give a [*config.Error], and an install that fails or times out gives
// a [*status.Error], which wraps the context's error if that ended it. [SplitHint] separates
// a message from its advice. Messages name options by their fields, as in Options.Release.
//
// # Compatibility
//
// The API only grows: exported names keep their meaning, and a later version reads the asset
// directories of an earlier one. Structs may gain fields, so use keyed literals. The text of
// errors and logs may change.
package agent
