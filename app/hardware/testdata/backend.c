// A ggml backend that stands for a faulty driver. It is built with one of CRASH, HANG and LACK.
#include <stdio.h>
#include <unistd.h>

void driver_start(void);

void *ggml_backend_init(void) {
    fputs("starting the driver", stderr);
#if defined(CRASH)
    *(volatile int *)8 = 0;
#elif defined(HANG)
    for (;;) pause();
#elif defined(LACK)
    driver_start();
#endif
    return NULL;
}
