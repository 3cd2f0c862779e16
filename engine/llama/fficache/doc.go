// Package fficache keeps a damaged copy of libffi from ending every command on Windows. Package ffi unpacks that
// library into the user's cache folder, trusts whatever it finds there later, and panics in its init if that does not
// load. Importing this package removes a damaged copy first.
//
// Go initialises packages in the order of their paths, each as soon as its imports are. This one imports only syscall,
// and so comes before time, which package ffi needs through os. It must import nothing more.
package fficache
