// The log of what a run observed. It is a shared mapping, made by inline system calls: no hook sees it, it holds no
// descriptor, and no limit on files or their sizes touches it. HOME_FOLDER is the folder of the programs.
#include "../cases.h"

#include <stdarg.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define LOG_PATH HOME_FOLDER "/log"
#define PLAYER HOME_FOLDER "/player"

static struct {
    long length, is_cleared;
    char text[1 << 20];
} *logged;

static inline long raw_call(long number, const long given[6]) {
    __asm__ volatile("mov 24(%1), %%r10; mov 32(%1), %%r8; mov 40(%1), %%r9; syscall"
                     : "+a"(number)
                     : "b"(given), "D"(given[0]), "S"(given[1]), "d"(given[2])
                     : "rcx", "r8", "r9", "r10", "r11", "memory");
    return number;
}

#define RAW(name, ...) raw_call(SYS_##name, (long[6]){__VA_ARGS__})

static inline void open_log(void) {
    long fd = RAW(open, (long)LOG_PATH, O_RDWR);
    if (fd < 0) _exit(97);
    logged = (void *)RAW(mmap, 0, sizeof *logged, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    RAW(close, fd);
}

// A parent notes nothing while its child lives, so the order is fixed.
__attribute__((format(printf, 1, 2))) static inline void note(const char *format, ...) {
    va_list items;
    va_start(items, format);
    if (logged->length + 1000 < (long)sizeof logged->text) {
        int length = vsnprintf(logged->text + logged->length, 1000, format, items);
        logged->length += length < 1000 ? length : 999;
    }
    va_end(items);
}

static inline unsigned digest(const void *bytes, size_t length) {
    uint32_t hash = 2166136261;
    for (size_t index = 0; index < length; index++) hash = (hash ^ ((const unsigned char *)bytes)[index]) * 16777619;
    return hash;
}
