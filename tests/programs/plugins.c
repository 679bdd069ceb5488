// Work for loader.c. A macro picks one.
#include "plugin.h"

#ifdef PLAIN_WRITES
void work(void *handle) {
    int fd = create("data");
    for (int count = 0; count < 50; count++) MUST(FOUND(write)(fd, data, 100) == 100);
}
#endif

#ifdef POSIX_AIO
#include <aio.h>

void work(void *handle) {
    struct aiocb request = {.aio_fildes = create("data"), .aio_buf = data, .aio_nbytes = 5000};
    MUST(FOUND(aio_write)(&request) == 0);
    while (FOUND(aio_error)(&request) == EINPROGRESS) usleep(1000);
    MUST(FOUND(aio_return)(&request) == 5000);
}
#endif

#ifdef SETS_UP
int SETS_UP(long first, long second, long third);

void work(void *handle) { MUST(FOUND(SETS_UP)(1, 20, 300) == 321); }
#endif

// The loader searches the folders of the library that calls it, so it must see who that is.
#ifdef LOADS_ANOTHER
void work(void *handle) {
    MUST(FOUND(dlopen)("missing.so", RTLD_NOW) == NULL && strstr(dlerror(), "missing.so"));
    MUST(FOUND(dlopen)("$ORIGIN/private/by_origin.so", RTLD_NOW) && dlerror() == NULL);
    MUST(FOUND(dlmopen)(LM_ID_BASE, "by_dlmopen.so", RTLD_NOW) && dlerror() == NULL);
    void *inner = FOUND(dlopen)("by_name.so", RTLD_NOW);
    MUST(inner && dlerror() == NULL);
    ((void (*)(void *))dlsym(inner, "work"))(inner);
}
#endif
