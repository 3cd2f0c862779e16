//go:build !linux

package ggml

// TrimHeap does nothing: here C's heap gives freed memory back by itself.
func TrimHeap() {}
