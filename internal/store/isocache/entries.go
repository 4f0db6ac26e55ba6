package isocache

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

// Entry is an image in the cache.
type Entry struct {
	SHA256 string `json:"sha256"`
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	// LastUsed is when a build last used it.
	LastUsed time.Time `json:"lastUsed"`
}

// List returns the images, without checking them.
func (c Cache) List() ([]Entry, error) {
	files, err := os.ReadDir(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	entries := []Entry{}
	for _, file := range files {
		sum, isImage := strings.CutSuffix(file.Name(), ".iso")
		image, err := file.Info()
		if err != nil || !isImage || !IsChecksum(sum) {
			continue
		}
		entry := Entry{sum, c.path(file.Name()), image.Size(), image.ModTime()}
		if stamp, err := os.Stat(c.path(sum + ".json")); err == nil {
			entry.LastUsed = stamp.ModTime()
		}
		entries = append(entries, entry)
	}
	return entries, err
}

// Prune removes the images last used before a time, and what killed runs left. It returns the removed images.
func (c Cache) Prune(before time.Time) ([]Entry, error) {
	c.removeAbandoned()
	entries, err := c.List()
	removed := []Entry{}
	for _, entry := range entries {
		if !entry.LastUsed.Before(before) {
			continue
		}
		if removeErr := os.Remove(entry.Path); removeErr != nil {
			err = errors.Join(err, removeErr)
			continue
		}
		os.Remove(c.path(entry.SHA256 + ".json"))
		removed = append(removed, entry)
	}
	return removed, err
}
