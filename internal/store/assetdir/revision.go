package assetdir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// RevisionFile has the revision of the last image, or of the last apply. It is apart from the state, which every poll reads.
const RevisionFile = Folder + "/revision.json"

// WriteRevision stages RevisionFile.
func (d *Dir) WriteRevision(r revision.Revision) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return d.Write(RevisionFile, text, Secret)
}

// ReadRevision returns RevisionFile. The first release kept none.
func ReadRevision(dir string) (_ revision.Revision, isKept bool, _ error) {
	path := Path(dir, RevisionFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return revision.Revision{}, false, nil
	}
	if err != nil {
		return revision.Revision{}, false, err
	}
	last, err := revision.Parse(text)
	if err != nil {
		return revision.Revision{}, false, hint.Errorf("cannot read %s: %w", path, err).
			WithHint("use the bareboot that wrote it, or build the image again")
	}
	return last, true, nil
}
