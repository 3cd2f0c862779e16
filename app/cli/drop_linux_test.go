//go:build !nogui && cgo

package cli

import (
	"net/url"

	"github.com/jezek/xgb/xproto"
)

// drop lets go of a file over the window, as a file manager does: by the protocol XDND.
func (s *screen) drop(path string) {
	s.t.Helper()
	check := func(err error) {
		s.t.Helper()
		if err != nil {
			s.t.Fatal(err)
		}
	}
	atom := func(name string) xproto.Atom {
		reply, err := xproto.InternAtom(s.x, false, uint16(len(name)), name).Reply()
		check(err)
		return reply.Atom
	}
	source, err := xproto.NewWindowId(s.x)
	check(err)
	root := xproto.Setup(s.x).DefaultScreen(s.x).Root
	check(xproto.CreateWindowChecked(s.x, 0, source, root, 0, 0, 1, 1, 0, xproto.WindowClassInputOnly, 0, 0, nil).Check())
	check(xproto.SetSelectionOwnerChecked(s.x, source, atom("XdndSelection"), xproto.TimeCurrentTime).Check())
	tell := func(message string, data ...uint32) {
		words := [5]uint32{uint32(source)}
		copy(words[1:], data)
		event := xproto.ClientMessageEvent{Format: 32, Window: s.window, Type: atom(message), Data: xproto.ClientMessageDataUnionData32New(words[:])}
		check(xproto.SendEventChecked(s.x, false, s.window, 0, string(event.Bytes())).Check())
	}
	const version, x, y = 5, 600, 300
	tell("XdndEnter", version<<24, uint32(atom("text/uri-list")))
	tell("XdndPosition", 0, x<<16|y, xproto.TimeCurrentTime, uint32(atom("XdndActionCopy")))
	tell("XdndDrop")

	list := (&url.URL{Scheme: "file", Path: path}).String() + "\r\n"
	for {
		event, failure := s.x.WaitForEvent()
		if failure != nil || event == nil {
			s.t.Fatalf("the drop ended with %v", failure)
		}
		switch e := event.(type) {
		case xproto.SelectionRequestEvent:
			check(xproto.ChangePropertyChecked(s.x, xproto.PropModeReplace, e.Requestor, e.Property, e.Target, 8, uint32(len(list)), []byte(list)).Check())
			done := xproto.SelectionNotifyEvent{Time: e.Time, Requestor: e.Requestor, Selection: e.Selection, Target: e.Target, Property: e.Property}
			check(xproto.SendEventChecked(s.x, false, e.Requestor, 0, string(done.Bytes())).Check())
		case xproto.ClientMessageEvent:
			if e.Type == atom("XdndFinished") {
				return
			}
		}
	}
}
