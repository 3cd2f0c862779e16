// Shale runs mixture-of-experts models far larger than the graphics card, in a window, in the tray and over HTTP.
package main

import (
	"os"

	"shale/app/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
