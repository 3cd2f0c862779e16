package look

import (
	"bytes"
	"encoding/binary"

	"fyne.io/fyne/v2"
)

// withLineGap returns a copy of a TrueType font with a tenth of a line more room below. Fyne rounds the baseline down
// to a whole pixel and cuts off what then leaves the line, which in a font with no gap is the underscore.
func withLineGap(font fyne.Resource) fyne.Resource {
	const (
		headerBytes, entryBytes, entryOffset = 12, 16, 8 // the table directory
		ascenderOffset, lineGapOffset        = 4, 8      // in the hhea table
	)
	file := bytes.Clone(font.Content())
	tables := int(binary.BigEndian.Uint16(file[4:]))
	for i := range tables {
		if entry := file[headerBytes+i*entryBytes:]; bytes.HasPrefix(entry, []byte("hhea")) {
			hhea := file[binary.BigEndian.Uint32(entry[entryOffset:]):]
			binary.BigEndian.PutUint16(hhea[lineGapOffset:], binary.BigEndian.Uint16(hhea[ascenderOffset:])/8)
		}
	}
	return fyne.NewStaticResource("gap-"+font.Name(), file)
}
