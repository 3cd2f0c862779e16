//go:build !linux

package sysfs

import "os"

func queryRegions(*os.File) []byte { return nil }
