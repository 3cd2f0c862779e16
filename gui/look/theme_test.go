package look

import (
	"image/color"
	"math"
	"testing"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/test"
	"fyne.io/fyne/v2/theme"
)

func luminance(c color.Color) float64 {
	linear := func(channel uint32) float64 { return math.Pow((float64(channel)/0xffff+0.055)/1.055, 2.4) }
	r, g, b, _ := c.RGBA()
	return 0.2126*linear(r) + 0.7152*linear(g) + 0.0722*linear(b)
}

func TestTextMeetsWCAGContrast(t *testing.T) {
	grounds := []fyne.ThemeColorName{theme.ColorNameBackground, Rail, Surface, Inset, ErrorTint, WarningTint}
	for ink, grounds := range map[fyne.ThemeColorName][]fyne.ThemeColorName{
		theme.ColorNameForeground:          grounds,
		Muted:                              grounds,
		theme.ColorNamePrimary:             {theme.ColorNameBackground, PrimaryTint},
		CodeKeyword:                        {Inset},
		CodeType:                           {Inset},
		CodeName:                           {Inset},
		CodeString:                         {Inset},
		CodeNumber:                         {Inset},
		theme.ColorNameWarning:             {Surface},
		theme.ColorNameForegroundOnPrimary: {theme.ColorNamePrimary},
	} {
		for _, ground := range grounds {
			for _, variant := range []fyne.ThemeVariant{theme.VariantLight, theme.VariantDark} {
				a, b := luminance(Theme{}.Color(ink, variant)), luminance(Theme{}.Color(ground, variant))
				if got := (max(a, b) + 0.05) / (min(a, b) + 0.05); got < 4.5 {
					t.Errorf("%s on %s in variant %d: got %.1f, want at least 4.5", ink, ground, variant, got)
				}
			}
		}
	}
}

func TestCodeKeepsItsUnderscores(t *testing.T) {
	const descent = 0.236 // of DejaVu Sans Mono, whose underscore reaches all the way down
	app := test.NewTempApp(t)
	app.Settings().SetTheme(Theme{})
	for _, size := range []float32{12, 13} {
		line, baseline := app.Driver().RenderedTextSize("_", size, fyne.TextStyle{Monospace: true}, nil)
		if got, want := line.Height-baseline, size*descent+1; got < want {
			t.Errorf("size %v: got %v pixels below the baseline, want %v", size, got, want)
		}
	}
}
