// Getpack downloads the Vulkan pack of the given platform into the Shale home, and prints its folder, for
// scripts/package.sh to ship.
package main

import (
	"context"
	"fmt"
	"os"

	"shale/installer"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "Name a platform, such as windows/amd64.")
		os.Exit(2)
	}
	dir, err := getPack(os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}

func getPack(platform string) (dir string, err error) {
	store, err := installer.Open()
	if err != nil {
		return "", err
	}
	return store.Runtimes.For(platform).Pack(context.Background(), "vulkan", nil, nil)
}
