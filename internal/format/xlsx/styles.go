package xlsx

import "strings"

// style has what changes the meaning of a cell for the person who looks at it.
type style struct {
	reformatsNumbers, isStruck bool
}

func (w *Workbook) readStyles(part string) error {
	var styles struct {
		NumberFormats []struct {
			ID   int    `xml:"numFmtId,attr"`
			Code string `xml:"formatCode,attr"`
		} `xml:"numFmts>numFmt"`
		Fonts []struct {
			Strike *struct {
				Value string `xml:"val,attr"`
			} `xml:"strike"`
		} `xml:"fonts>font"`
		Cells []struct {
			NumberFormat int  `xml:"numFmtId,attr"`
			Font         uint `xml:"fontId,attr"`
		} `xml:"cellXfs>xf"`
	}
	if err := w.decode(part, &styles); err != nil {
		return err
	}
	codes := map[int]string{0: "general", 1: "0", 49: "@"}
	for _, format := range styles.NumberFormats {
		codes[format.ID] = strings.ToLower(format.Code)
	}
	for _, cell := range styles.Cells {
		code := codes[cell.NumberFormat]
		each := style{reformatsNumbers: code != "general" && code != "0" && code != "@"}
		if cell.Font < uint(len(styles.Fonts)) {
			strike := styles.Fonts[cell.Font].Strike
			each.isStruck = strike != nil && strike.Value != "0" && strike.Value != "false"
		}
		w.styles = append(w.styles, each)
	}
	return nil
}
