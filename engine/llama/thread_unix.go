//go:build !windows

package llama

import (
	"sync"

	"github.com/ebitengine/purego"
)

var pthreadSelf = sync.OnceValue(func() uintptr {
	address, _ := purego.Dlsym(purego.RTLD_DEFAULT, "pthread_self") // purego itself links the threads' library
	return address
})

// currentThread names the thread of the calling goroutine.
func currentThread() uintptr {
	thread, _, _ := purego.SyscallN(pthreadSelf())
	return thread
}
