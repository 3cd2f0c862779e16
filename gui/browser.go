package gui

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/filedialog"
	"shale/gui/look"
	"shale/installer"
)

// fileBrowser is the window's own file dialog. Fyne's hides the dot folders, in which other apps keep their models, and
// takes no typed path.
type fileBrowser struct {
	window  *Window
	request filedialog.Request
	picked  func(path string)
	dismiss func()

	path    *input
	list    *look.Feed
	accept  *look.Button
	mistake remark

	folder   string
	entries  []folderEntry
	visits   int    // counts the looks at the disk, of which only the last is shown
	replaces string // the existing file that the next Save overwrites
}

type folderEntry struct {
	name     string
	isFolder bool
}

func (w *Window) browse(r filedialog.Request, picked func(path string)) {
	const rowHeight = 30
	b := &fileBrowser{window: w, request: r, picked: picked, path: newInput(w, "Type or paste a path", 1, 1), mistake: newRemark()}
	b.list = look.NewFeed(b.row, func(int) float32 { return rowHeight })
	b.accept = look.NewButton(look.Primary, b.verb(), nil, func() { b.visit(b.path.Text, true) })
	cancel := func() { b.dismiss() }
	b.path.onEscape = cancel
	b.path.onEnter = func() { b.visit(b.path.Text, r.Kind != filedialog.Folder || b.resolve(b.path.Text) == b.folder) }
	b.path.OnChanged = func(string) {
		b.replaces = ""
		b.accept.Set(b.verb(), nil)
	}
	home, _ := os.UserHomeDir() // without one, the working folder will do
	place := look.Row(4,
		look.NewButton(look.Quiet, "", theme.HomeIcon(), func() { b.visit(home, false) }).Inset(8, 8),
		look.NewButton(look.Quiet, "Up", theme.MoveUpIcon(), func() { b.visit(filepath.Dir(b.folder), false) }).Inset(8, 8),
		look.Grow(b.path.frame(look.Column(0, b.path).Pad(2, 0), 8)))
	w.window.Canvas().Unfocus() // or the page would keep a caret of its own
	b.dismiss = w.tallSheet(look.Column(10,
		look.NewLabel(r.Title, look.Strong(15)),
		place,
		look.Grow(look.Column(0, look.Grow(b.list)).Pad(4, 4).Paint("", look.Line, 8)),
		b.mistake.Box,
		look.Row(8, look.Spacer(), look.NewButton(look.Outlined, "Cancel", nil, cancel), b.accept)), b.path)
	b.visit(cmp.Or(w.browsed, home), false)
}

func (b *fileBrowser) verb() string {
	switch b.request.Kind {
	case filedialog.Folder:
		return "Choose this folder"
	case filedialog.Save:
		return "Save"
	default:
		return "Open"
	}
}

func (b *fileBrowser) row(i int) *look.Box {
	entry, icon := b.entries[i], theme.FileIcon()
	if entry.isFolder {
		icon = theme.FolderIcon()
	}
	face := look.Row(8, look.NewIcon(icon, look.Muted, 16), look.Grow(look.NewLabel(entry.name, look.Style{Size: 13}))).Pad(8, 6)
	path := filepath.Join(b.folder, entry.name)
	return look.Column(0, look.NewTile(look.Quiet, face, func() { b.visit(path, !entry.isFolder) })).Still()
}

// resolve reads a path as people type or paste it. One that is not absolute counts from the folder that is shown.
func (b *fileBrowser) resolve(typed string) string {
	path := installer.TypedPath(typed)
	if fromHere, _ := filepath.Abs(typed); path == fromHere && !filepath.IsAbs(typed) {
		return filepath.Join(b.folder, typed)
	}
	return path
}

// visit lists a folder. With choose, it ends the dialog if the path is what was asked for.
func (b *fileBrowser) visit(typed string, choose bool) {
	path, r := b.resolve(typed), b.request
	b.visits++
	visit := b.visits
	b.window.ask(func() func() {
		found := lookAt(path, r)
		return func() {
			if visit == b.visits {
				b.show(path, found, choose)
			}
		}
	})
}

func (b *fileBrowser) show(path string, found finding, choose bool) {
	kind := b.request.Kind
	b.mistake.say("", "")
	switch {
	case kind == filedialog.Save && found.canCreate:
		b.finish(path)
	case errors.Is(found.err, fs.ErrNotExist):
		b.mistake.say("There is no "+path+". Check the spelling.", theme.ColorNameError)
	case found.err != nil:
		b.mistake.say("That cannot be opened: "+found.err.Error()+".", theme.ColorNameError)
	case found.isFolder && kind == filedialog.Folder && choose:
		b.finish(path)
	case found.isFolder:
		b.enter(path, found.entries)
	case kind == filedialog.Folder:
		b.mistake.say("That is a file. Choose its folder.", theme.ColorNameError)
	case kind == filedialog.Save && b.replaces != path:
		b.path.fill(path)
		b.replaces = path
		b.accept.Set("Replace", nil)
		b.mistake.say(filepath.Base(path)+" exists already.", theme.ColorNameWarning)
	default:
		b.finish(path)
	}
}

func (b *fileBrowser) enter(folder string, entries []folderEntry) {
	b.folder, b.entries = folder, entries
	b.path.fill(strings.TrimSuffix(folder, string(filepath.Separator)) + string(filepath.Separator) + b.request.Name)
	if b.request.Kind != filedialog.Save { // what is typed or pasted next takes its place
		b.path.TypedShortcut(&fyne.ShortcutSelectAll{})
	}
	b.list.Replace(0, len(entries))
	b.list.Reveal(0, 0)
	b.window.window.Canvas().Focus(b.path)
}

func (b *fileBrowser) finish(path string) {
	b.window.browsed = b.folder
	b.dismiss()
	b.picked(path)
}

// finding is what is at a path.
type finding struct {
	isFolder  bool
	canCreate bool // nothing is there, and its folder exists
	entries   []folderEntry
	err       error
}

// lookAt lists the folders first, and of the files those that the request can take.
func lookAt(path string, r filedialog.Request) finding {
	info, err := os.Stat(path)
	if err != nil {
		return finding{err: err, canCreate: errors.Is(err, fs.ErrNotExist) && isFolder(filepath.Dir(path))}
	}
	if !info.IsDir() {
		return finding{}
	}
	all, err := os.ReadDir(path)
	var folders, files []folderEntry
	for _, entry := range all {
		name := entry.Name()
		if entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && isFolder(filepath.Join(path, name)) {
			folders = append(folders, folderEntry{name, true})
		} else if r.Kind != filedialog.Folder && strings.HasSuffix(strings.ToLower(name), r.Ending) {
			files = append(files, folderEntry{name, false})
		}
	}
	byName := func(a, b folderEntry) int { return cmp.Compare(strings.ToLower(a.name), strings.ToLower(b.name)) }
	slices.SortFunc(folders, byName)
	slices.SortFunc(files, byName)
	return finding{isFolder: true, entries: append(folders, files...), err: err}
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
