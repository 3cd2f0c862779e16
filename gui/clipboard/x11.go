//go:build !windows

package clipboard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"shale/internal/fault"
)

// read asks the X server. On Wayland the window is a client of XWayland, which passes the clipboard on.
func read(ctx context.Context, mostBytes int) (Content, error) {
	if os.Getenv("DISPLAY") == "" {
		return Content{}, nil
	}
	conn, err := xgb.NewConn()
	if err != nil {
		return Content{}, unreadable(err)
	}
	stop := context.AfterFunc(ctx, conn.Close) // which ends a wait for an event
	r := requestor{conn: conn, mostBytes: mostBytes}
	content, err := r.read()
	if stop() {
		conn.Close()
	} else if err != nil {
		err = errors.New("the program that holds it does not answer")
	}
	if err != nil && !errors.Is(err, fault.Invalid) {
		err = unreadable(err)
	}
	return content, err
}

// requestor is an unseen window to which the clipboard's owner hands its content, as the ICCCM describes.
type requestor struct {
	conn                             *xgb.Conn
	mostBytes                        int
	window                           xproto.Window
	clipboard, targets, incr, parcel xproto.Atom
}

func (r *requestor) read() (Content, error) {
	// Files come first: a file manager may add the file's icon as a picture.
	lists := []string{"text/uri-list", "x-special/gnome-copied-files"}
	pictures := []string{"image/png", "image/jpeg", "image/webp", "image/bmp", "image/tiff", "image/gif"}
	atoms, err := r.open(slices.Concat(lists, pictures))
	if err != nil {
		return Content{}, err
	}
	offers, err := r.convert(r.targets)
	if err != nil {
		return Content{}, err
	}
	var offered []xproto.Atom
	for ; len(offers) >= 4; offers = offers[4:] {
		offered = append(offered, xproto.Atom(xgb.Get32(offers)))
	}
	for i, target := range atoms {
		if !slices.Contains(offered, target) {
			continue
		}
		data, err := r.convert(target)
		if err != nil {
			return Content{}, err
		}
		if i >= len(lists) && len(data) > 0 {
			return Content{Picture: data}, nil
		}
		if files := localFiles(string(data)); len(files) > 0 {
			return Content{Files: files}, nil
		}
	}
	return Content{}, nil
}

// open makes the window, and returns the atoms of some targets.
func (r *requestor) open(targets []string) ([]xproto.Atom, error) {
	var atoms []xproto.Atom
	for _, name := range append([]string{"CLIPBOARD", "TARGETS", "INCR", "SHALE_PASTE"}, targets...) {
		reply, err := xproto.InternAtom(r.conn, false, uint16(len(name)), name).Reply()
		if err != nil || reply == nil {
			return nil, errors.Join(fmt.Errorf("the display does not know %s", name), err)
		}
		atoms = append(atoms, reply.Atom)
	}
	r.clipboard, r.targets, r.incr, r.parcel = atoms[0], atoms[1], atoms[2], atoms[3]
	var err error
	if r.window, err = xproto.NewWindowId(r.conn); err != nil {
		return nil, err
	}
	root := xproto.Setup(r.conn).DefaultScreen(r.conn).Root
	return atoms[4:], xproto.CreateWindowChecked(r.conn, 0, r.window, root, 0, 0, 1, 1, 0, xproto.WindowClassInputOnly, 0,
		xproto.CwEventMask, []uint32{xproto.EventMaskPropertyChange}).Check()
}

// convert returns the clipboard in one format, or nothing if it has no owner or the owner declines.
func (r *requestor) convert(target xproto.Atom) ([]byte, error) {
	xproto.ConvertSelection(r.conn, r.window, r.clipboard, target, r.parcel, xproto.TimeCurrentTime)
	answer, err := await(r.conn, func(xproto.SelectionNotifyEvent) bool { return true })
	if err != nil || answer.Property == xproto.AtomNone {
		return nil, err
	}
	data, kind, err := r.take()
	if err != nil || kind != r.incr {
		return data, err
	}
	// A large content comes in parts, each sent once the one before it is taken. The last is empty.
	for data = nil; len(data) <= r.mostBytes; {
		arrived := func(e xproto.PropertyNotifyEvent) bool {
			return e.Atom == r.parcel && e.State == xproto.PropertyNewValue
		}
		if _, err := await(r.conn, arrived); err != nil {
			return nil, err
		}
		part, _, err := r.take()
		if err != nil || len(part) == 0 {
			return data, err
		}
		data = append(data, part...)
	}
	return nil, tooLarge(r.mostBytes)
}

func (r *requestor) take() (data []byte, kind xproto.Atom, err error) {
	reply, err := xproto.GetProperty(r.conn, true, r.window, r.parcel, xproto.GetPropertyTypeAny, 0, uint32(r.mostBytes/4+1)).Reply()
	if err != nil || reply == nil {
		return nil, 0, errors.Join(errors.New("its content is gone"), err)
	}
	if reply.BytesAfter > 0 || len(reply.Value) > r.mostBytes {
		return nil, 0, tooLarge(r.mostBytes)
	}
	return reply.Value, reply.Type, nil
}

func await[E xgb.Event](conn *xgb.Conn, wanted func(E) bool) (none E, err error) {
	for {
		event, failure := conn.WaitForEvent()
		if failure != nil {
			return none, failure
		}
		if event == nil {
			return none, errors.New("the display is gone")
		}
		if e, ok := event.(E); ok && wanted(e) {
			return e, nil
		}
	}
}
