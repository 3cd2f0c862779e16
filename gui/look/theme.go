// Package look holds Shale's theme and the small widgets that its pages are made of. Like all widgets, they belong to
// Fyne's goroutine.
package look

import (
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
)

// Colours that Fyne's themes lack.
const (
	Rail        fyne.ThemeColorName = "shaleRail"    // behind the side rail
	Surface     fyne.ThemeColorName = "shaleSurface" // cards
	Inset       fyne.ThemeColorName = "shaleInset"   // code, table heads, the user's messages
	Line        fyne.ThemeColorName = "shaleLine"    // borders and the tracks of meters
	Muted       fyne.ThemeColorName = "shaleMuted"   // text of second rank
	Busy        fyne.ThemeColorName = "shaleBusy"    // the engine at work
	PrimaryTint fyne.ThemeColorName = "shalePrimaryTint"
	ErrorTint   fyne.ThemeColorName = "shaleErrorTint"
	WarningTint fyne.ThemeColorName = "shaleWarningTint"
	Scrim       fyne.ThemeColorName = "shaleScrim" // dims the window behind a sheet

	CodeKeyword fyne.ThemeColorName = "shaleCodeKeyword"
	CodeType    fyne.ThemeColorName = "shaleCodeType"
	CodeName    fyne.ThemeColorName = "shaleCodeName"
	CodeString  fyne.ThemeColorName = "shaleCodeString"
	CodeNumber  fyne.ThemeColorName = "shaleCodeNumber"
)

// The colours of charts. Each has one meaning on every page, and none is that of a state or of a control.
const (
	Graph         fyne.ThemeColorName = "shaleGraph" // any reading over time
	Weights       fyne.ThemeColorName = "shaleWeights"
	Context       fyne.ThemeColorName = "shaleContext"
	WorkSpace     fyne.ThemeColorName = "shaleWorkSpace"
	Pictures      fyne.ThemeColorName = "shalePictures"
	ExpertsOnCard fyne.ThemeColorName = "shaleExpertsOnCard"
	ExpertsCopied fyne.ThemeColorName = "shaleExpertsCopied" // on their way to the card
	ExpertsInRAM  fyne.ThemeColorName = "shaleExpertsInRAM"
)

// Text sizes.
const (
	SizeSmall   float32 = 12
	SizeBody    float32 = 14
	SizeTitle   float32 = 17
	SizeDisplay float32 = 24
)

// Variant is the user's choice of light or dark.
type Variant string

// The variants. Any other word is taken for System.
const (
	System Variant = ""
	Light  Variant = "light"
	Dark   Variant = "dark"
)

// Theme is Shale's theme.
type Theme struct{ Variant Variant }

// Color implements fyne.Theme.
func (t Theme) Color(name fyne.ThemeColorName, variant fyne.ThemeVariant) color.Color {
	switch t.Variant {
	case Light:
		variant = theme.VariantLight
	case Dark:
		variant = theme.VariantDark
	default:
	}
	rgba, dark, ok := palette(name)
	if !ok {
		return theme.DefaultTheme().Color(name, variant)
	}
	if variant != theme.VariantLight {
		rgba = dark
	}
	return color.NRGBA{R: uint8(rgba >> 24), G: uint8(rgba >> 16), B: uint8(rgba >> 8), A: uint8(rgba)}
}

func palette(name fyne.ThemeColorName) (light, dark uint32, ok bool) {
	switch name {
	case theme.ColorNameBackground:
		return 0xfafbfcff, 0x161b21ff, true
	case Rail:
		return 0xeef1f4ff, 0x101419ff, true
	case Surface, theme.ColorNameInputBackground, theme.ColorNameOverlayBackground, theme.ColorNameMenuBackground:
		return 0xffffffff, 0x1d242cff, true
	case Inset, theme.ColorNameButton, theme.ColorNameHeaderBackground:
		return 0xedf0f4ff, 0x252e38ff, true
	case Line, theme.ColorNameSeparator, theme.ColorNameInputBorder:
		return 0xd8dee5ff, 0x333e4aff, true
	case theme.ColorNameForeground:
		return 0x1b2530ff, 0xe4eaf0ff, true
	case Muted, theme.ColorNamePlaceHolder:
		return 0x586675ff, 0x9aa8b6ff, true
	case theme.ColorNameDisabled:
		return 0x98a3afff, 0x66737fff, true
	case theme.ColorNamePrimary, theme.ColorNameHyperlink:
		return 0x0b7268ff, 0x4ccbbbff, true
	case theme.ColorNameForegroundOnPrimary:
		return 0xffffffff, 0x08211eff, true
	case PrimaryTint:
		return 0xd9ebe9ff, 0x173332ff, true
	case theme.ColorNameSelection, theme.ColorNameFocus:
		return 0x0b726838, 0x4ccbbb44, true
	case theme.ColorNameHover:
		return 0x1b253012, 0xffffff14, true
	case theme.ColorNameScrollBar:
		return 0x1b253048, 0xffffff40, true
	case theme.ColorNameShadow:
		return 0x1b25301c, 0x00000048, true
	case theme.ColorNameSuccess:
		return 0x1a8a45ff, 0x4cc776ff, true
	case theme.ColorNameWarning:
		return 0x9a6200ff, 0xeab35eff, true
	case theme.ColorNameError:
		return 0xbb2d25ff, 0xff8a80ff, true
	case ErrorTint:
		return 0xfdf0efff, 0x332125ff, true
	case WarningTint:
		return 0xfdf6e7ff, 0x2f2b24ff, true
	case Scrim:
		return 0x1b253066, 0x000000a0, true
	case Graph:
		return 0x44566aff, 0xb4c3d2ff, true
	case Weights:
		return 0x2b3f8fff, 0x6f7fe0ff, true
	case WorkSpace:
		return 0x8a6a4aff, 0xb39877ff, true
	case Pictures:
		return 0xd6438fff, 0xf58ac0ff, true
	case ExpertsOnCard:
		return 0x0a8fa8ff, 0x3cc8e0ff, true
	case ExpertsCopied:
		return 0x8fa015ff, 0xcbd957ff, true
	case Context:
		return 0x9257d6ff, 0xbf9bf7ff, true
	case ExpertsInRAM:
		return 0xdd6b14ff, 0xf79a4dff, true
	case CodeKeyword:
		return 0x8a2fb8ff, 0xd2a3ffff, true
	case CodeType:
		return 0x0a6c78ff, 0x6fd6e0ff, true
	case CodeName:
		return 0x1857b8ff, 0x86bcffff, true
	case CodeString:
		return 0x1d6f2fff, 0x93d68aff, true
	case CodeNumber:
		return 0xa8440aff, 0xffb074ff, true
	case Busy:
		return 0x1f6fdbff, 0x6aaeffff, true
	}
	return 0, 0, false
}

// Size implements fyne.Theme.
func (Theme) Size(name fyne.ThemeSizeName) float32 {
	switch name {
	case theme.SizeNameText:
		return SizeBody
	case theme.SizeNameInputRadius, theme.SizeNameSelectionRadius:
		return buttonRadius
	case theme.SizeNameScrollBar:
		return 10
	}
	return theme.DefaultTheme().Size(name)
}

// Font implements fyne.Theme.
func (Theme) Font(style fyne.TextStyle) fyne.Resource {
	font := theme.DefaultTheme().Font(style)
	if style.Monospace {
		return withLineGap(font)
	}
	return font
}

// Icon implements fyne.Theme.
func (Theme) Icon(name fyne.ThemeIconName) fyne.Resource { return theme.DefaultTheme().Icon(name) }

// Color resolves a name in the current theme. The empty name is transparent.
func Color(name fyne.ThemeColorName) color.Color {
	if name == "" {
		return color.Transparent
	}
	return theme.Color(name)
}
