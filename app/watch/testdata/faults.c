// The ways in which a library or a driver ends its process.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

void *fault(void *unused) {
	*(volatile int *)8 = 0;
	return NULL;
}

void *fail_assert(void *unused) {
	fputs("a.c:1: GGML_ASSERT(x) failed\n", stderr);
	abort();
}

static void in_thread(void *(*run)(void *)) {
	pthread_t thread;
	pthread_create(&thread, NULL, run, NULL);
	pthread_join(thread, NULL);
}

void fault_in_thread(void) { in_thread(fault); }
void fail_assert_in_thread(void) { in_thread(fail_assert); }
