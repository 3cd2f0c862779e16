package gui

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/installer/settings"
)

const controlWidth = 210

// field is the row of one setting.
type field struct {
	content  *look.Box
	key      string
	show     func(stored string) // puts a value into the control
	note     string              // shown below the control while there is nothing to warn of
	usual    string              // what an empty value means, where that is one of the choices
	replaces string              // the key of a setting that a change of this one empties
	entry    *textEntry          // nil unless the value is typed
	fold     *look.Fold          // nil unless the field is behind Details

	stored  string // as last shown
	shown   bool
	saving  int   // changes under way
	err     error // why the last change was refused
	message remark
	said    string
}

func newField(key, title, hint string, control fyne.CanvasObject, below ...fyne.CanvasObject) *field {
	f := &field{key: key, message: newRemark()}
	rows := slices.Concat([]fyne.CanvasObject{look.Row(16, look.Grow(titled(title, hint)), control)}, below, []fyne.CanvasObject{f.message.Box})
	f.content = look.Column(6, rows...).Pad(16, 10)
	return f
}

func (f *field) unset(usual string) *field { f.usual = usual; return f }

// value is the field's setting. While the one that it replaces is in force, that stands for it and matches no choice.
func (f *field) value(stored settings.Settings) string {
	if f.replaces != "" && stored.Get(f.replaces) != "" {
		return stored.Get(f.replaces)
	}
	return stored.Get(f.key)
}

// update touches the control only when the stored value changes, so that it never undoes typing.
func (f *field) update(stored string, overridden bool) {
	if f.saving == 0 && (!f.shown || stored != f.stored) {
		f.shown, f.stored, f.err = true, stored, nil
		f.show(cmp.Or(stored, f.usual))
	}
	text, color := f.note, theme.ColorNamePrimary
	if f.err != nil {
		text, color = "Not saved. "+strings.Replace(plainSentences(f.err), f.key+" cannot", "It cannot", 1), theme.ColorNameError
	} else if overridden {
		text, color = "Shale was started with another value, which holds until it quits.", theme.ColorNameWarning
	}
	if text != f.said {
		f.said = text
		f.message.say(text, color)
	}
}

// typed makes a field of an entry, which is saved with Enter or when it is left.
func (p *settingsPage) typed(f *field, entry *textEntry) *field {
	var committed string
	f.entry = entry
	f.show = func(stored string) { committed = stored; entry.SetText(stored) }
	entry.onLeft = func() {
		if entry.Text != committed {
			committed = entry.Text
			p.save(f, entry.Text)
		}
	}
	entry.OnSubmitted = func(text string) { committed = text; p.save(f, text) }
	return f
}

func (p *settingsPage) text(key, title, hint, placeholder string) *field {
	entry := newTextEntry(p.window, placeholder)
	return p.typed(newField(key, title, hint, look.Column(0, entry).Wide(controlWidth)), entry)
}

func (p *settingsPage) paragraph(key, title, hint string) *field {
	entry := newTextEntry(p.window, "none")
	entry.MultiLine, entry.Wrapping = true, fyne.TextWrapWord
	return p.typed(newField(key, title, hint, look.Row(0), entry), entry)
}

func (p *settingsPage) secret(key, title, hint string) *field {
	entry := newTextEntry(p.window, "none")
	entry.Password = true
	actions := look.Row(4, look.Spacer(),
		look.NewSmallButton("Generate", theme.ViewRefreshIcon(), func() { entry.SetText(rand.Text()); entry.onLeft() }),
		look.NewCopyButton("Copy key", func() string { return entry.Text }))
	return p.typed(newField(key, title, hint, look.Column(4, entry, actions).Wide(controlWidth)), entry)
}

func (p *settingsPage) folder(key, title, hint, placeholder string) *field {
	entry := newTextEntry(p.window, placeholder)
	browse := look.NewButton(look.Outlined, "Choose…", theme.FolderOpenIcon(), func() {
		p.window.pickFolder(func(path string) { entry.SetText(path); entry.onLeft() })
	})
	return p.typed(newField(key, title, hint, browse, entry), entry)
}

func (p *settingsPage) folders(key, title, hint string) (f *field) {
	save := func(paths []string) { p.save(f, strings.Join(paths, string(os.PathListSeparator))) }
	list := look.Column(0)
	f = newField(key, title, hint, look.NewButton(look.Outlined, "Add…", theme.FolderOpenIcon(), func() {
		p.window.pickFolder(func(path string) {
			if paths := filepath.SplitList(f.stored); !slices.Contains(paths, path) {
				save(append(paths, path))
			}
		})
	}), list)
	f.show = func(stored string) {
		var rows []fyne.CanvasObject
		for i, path := range filepath.SplitList(stored) {
			rows = append(rows, look.Row(8, look.NewIcon(theme.FolderIcon(), look.Muted, 16), look.Grow(look.NewLabel(path, look.Style{Size: 13})),
				look.NewSmallButton("Remove", nil, func() { save(slices.Delete(filepath.SplitList(stored), i, i+1)) })))
		}
		list.SetChildren(rows...)
		look.SetVisible(list, len(rows) > 0)
	}
	return f
}

func (p *settingsPage) toggle(key, title, hint string) (f *field) {
	control := look.NewSwitch(func(on bool) { p.save(f, strconv.FormatBool(on)) })
	f = newField(key, title, hint, control.Button)
	f.show = func(stored string) { control.SetOn(stored == "true") }
	return f
}

// option is one of a setting's few values.
type option struct{ caption, value string }

func (p *settingsPage) choice(key, title, hint string, options ...option) (f *field) {
	var captions []string
	for _, o := range options {
		captions = append(captions, o.caption)
	}
	control := look.NewSegments(captions, func(i int) { p.save(f, options[i].value) })
	f = newField(key, title, hint, control.Box)
	f.show = func(stored string) {
		control.Choose(slices.IndexFunc(options, func(o option) bool { return o.value == stored }))
	}
	return f
}
