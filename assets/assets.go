// Package assets holds the pictures that are built into Shale.
package assets

import _ "embed" // for go:embed

// IconSVG is the app's icon.
//
//go:embed icon.svg
var IconSVG string

// IconPNG is IconSVG at 512 by 512 pixels.
//
//go:embed icon.png
var IconPNG string

// ChatSVG is a speech bubble in one colour.
//
//go:embed chat.svg
var ChatSVG string

// LayersSVG is a stack of sheets in one colour.
//
//go:embed layers.svg
var LayersSVG string
