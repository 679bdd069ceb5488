// Libraries that share a process with the tracer. A macro picks one.
#include "cases.h"

#ifdef EARLY_AND_LATE
static void append(long size) { put(open("edges", O_WRONLY | O_CREAT | O_APPEND, 0644), size); }
__attribute__((constructor)) static void early(void) { append(3); }
__attribute__((destructor)) static void late(void) { append(40); }
#endif

#ifdef COUNTING_SHIM
#include <dlfcn.h>

static long calls;

ssize_t write(int fd, const void *buffer, size_t size) {
    calls++;
    return ((ssize_t(*)(int, const void *, size_t))dlsym(RTLD_NEXT, "write"))(fd, buffer, size);
}

__attribute__((destructor)) static void tell(void) { fprintf(stderr, "%ld calls", calls); }
#endif

#ifdef ALLOCATOR
#include <stdatomic.h>
#include <sys/mman.h>

static atomic_flag lock;

// A hook that allocated would spin here for ever.
void *malloc(size_t size) {
    while (atomic_flag_test_and_set(&lock)) continue;
    int fd = open("/dev/zero", O_RDWR);
    MUST(read(fd, data, 1) == 1);
    size_t *block = mmap(NULL, size + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    MUST(block != MAP_FAILED && close(fd) == 0);
    *block = size;
    atomic_flag_clear(&lock);
    return block + 2;
}

void free(void *block) { (void)block; }

void *calloc(size_t count, size_t size) { return realloc(NULL, count * size); }

void *realloc(void *old, size_t size) {
    size_t kept = old ? ((size_t *)old)[-2] : 0;
    return memcpy(malloc(size), old ? old : data, kept < size ? kept : size);
}
#endif
