package userpath

import "testing"

func TestEdited(t *testing.T) {
	const dir = `C:\A b\Shale`
	for list, want := range map[string][2]string{
		"":                     {dir, ""},
		`%HOME%\bin;`:          {`%HOME%\bin;;` + dir, `%HOME%\bin;`},
		dir + "2":              {dir + "2;" + dir, dir + "2"},
		`a;"c:\a b\shale\";;b`: {`a;"c:\a b\shale\";;b`, "a;;b"},
	} {
		with := edited(list, dir, true)
		if got := [2]string{with, edited(with, dir, false)}; got != want {
			t.Errorf("%s: got %q, want %q", list, got, want)
		}
	}
}
