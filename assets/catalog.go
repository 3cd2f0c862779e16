package assets

import _ "embed" // for go:embed

// Catalog lists the models that Shale offers, with their pinned files. installer.ParseCatalog reads it.
//
//go:embed catalog.json
var Catalog string
