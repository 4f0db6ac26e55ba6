// Package xlsx reads the cells of an Excel workbook as text.
package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// maxUnpacked limits all that is read of the archive, in which any number of tabs can name one part.
const maxUnpacked = 64 << 20

// Workbook is an open .xlsx file.
type Workbook struct {
	// Sheets are in the order of their tabs.
	Sheets []Sheet

	archive *zip.Reader
	strings []string
	styles  []style
	// unpacked counts the bytes of the parts that were read.
	unpacked int64
}

// Sheet is one tab of a workbook.
type Sheet struct {
	Name     string
	IsHidden bool

	part string
}

// Open reads what all sheets of a workbook share.
func Open(data []byte) (*Workbook, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	w := &Workbook{archive: archive}
	var relationships struct {
		List []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	if err := w.decode("xl/_rels/workbook.xml.rels", &relationships); err != nil {
		return nil, err
	}
	worksheets := map[string]string{}
	for _, each := range relationships.List {
		part, isAbsolute := strings.CutPrefix(each.Target, "/")
		if !isAbsolute {
			part = path.Join("xl", part)
		}
		switch path.Base(each.Type) {
		case "worksheet":
			worksheets[each.ID] = part
		case "sharedStrings":
			err = w.readStrings(part)
		case "styles":
			err = w.readStyles(part)
		}
		if err != nil {
			return nil, err
		}
	}
	return w, w.listSheets(worksheets)
}

// listSheets leaves out the tabs that are not among the worksheets, such as charts.
func (w *Workbook) listSheets(worksheets map[string]string) error {
	var workbook struct {
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			ID    string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	err := w.decode("xl/workbook.xml", &workbook)
	for _, each := range workbook.Sheets {
		if part := worksheets[each.ID]; part != "" {
			w.Sheets = append(w.Sheets, Sheet{Name: each.Name, IsHidden: each.State != "" && each.State != "visible", part: part})
		}
	}
	return err
}

func (w *Workbook) readStrings(part string) error {
	return w.eachElement(part, func(decoder *xml.Decoder, start xml.StartElement) error {
		if start.Name.Local != "si" {
			return nil
		}
		var text richText
		err := decoder.DecodeElement(&text, &start)
		w.strings = append(w.strings, text.String())
		return err
	})
}

func (w *Workbook) decode(part string, into any) error {
	return w.eachElement(part, func(decoder *xml.Decoder, root xml.StartElement) error { return decoder.DecodeElement(into, &root) })
}

// eachElement streams a part. An element that visit does not decode is followed by its children.
func (w *Workbook) eachElement(part string, visit func(*xml.Decoder, xml.StartElement) error) error {
	file, err := w.archive.Open(part)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it has no %s", part)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	// The archive's reader fails on a part that is longer than it claims.
	info, err := file.Stat()
	if err != nil || info.Size() > maxUnpacked-w.unpacked || info.Size() < 0 {
		return fmt.Errorf("its %s is over the limit of %d MiB", part, maxUnpacked>>20)
	}
	w.unpacked += info.Size()
	decoder := xml.NewDecoder(file)
	for {
		token, err := decoder.Token()
		if start, ok := token.(xml.StartElement); ok {
			err = visit(decoder, start)
		} else if errors.Is(err, io.EOF) {
			return nil
		}
		if errors.As(err, new(*xml.SyntaxError)) {
			return fmt.Errorf("its %s is damaged", part) // the decoder's error may quote a cell
		}
		if err != nil {
			return err
		}
	}
}
