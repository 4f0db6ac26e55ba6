// Package iso is an immutable, lazy view of a CoreOS live ISO. An [Image] is the
// base and a short list of replaced or appended byte ranges: nothing is unpacked
// or moved, so every boot record stays valid.
//
// [Open] a file, or call [New] for any [io.ReaderAt]. [Image.WithIgnition],
// [Image.WithKernelArgs] and [Image.Minimal] each return a new Image and leave
// the base unchanged. Write the result with [Image.WriteTo], or serve it through
// [Image.ReadAt] without writing it at all.
//
// # Errors
//
// Use [errors.Is] with this package's Err variables. A file that the image lacks
// is [io/fs.ErrNotExist]. A failure to read the base wraps the reader's error.
//
// # Compatibility
//
// Exported names are kept in later releases, including those marked as
// deprecated. The wording of errors may change.
package iso
