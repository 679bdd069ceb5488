// A preload and DMTCP plugin of the interface VERSION. If the file "delay-PHASE" exists, it removes that and sleeps for
// SECONDS at a point of that phase.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

// DMTCP wraps dlsym.
#define NEXT(function) ((__typeof__(function) *)dlvsym(RTLD_NEXT, #function, "GLIBC_2.2.5"))

enum { PRESUSPEND = 15, PRECHECKPOINT, RESUME, RESTART };
static ssize_t (*next_write)(int, const void *, size_t);
static int (*next_fsync)(int);
static int (*next_rename)(const char *, const char *);
static bool is_in_image;

static void delay(const char *order) {
    int saved = errno;
    struct timespec left = {SECONDS, 0};
    if (unlink(order) == 0)
        while (nanosleep(&left, &left) != 0) continue;
    errno = saved;
}

__attribute__((constructor)) static void start(void) {
    next_write = NEXT(write);
    next_fsync = NEXT(fsync);
    next_rename = NEXT(rename);
}

ssize_t write(int file, const void *bytes, size_t count) {
    if (next_write == NULL) start();
    if (is_in_image) delay("delay-write");
    is_in_image |= count >= 16 && memcmp(bytes, "DMTCP_CHECKPOINT", 16) == 0;
    return next_write(file, bytes, count);
}

int fsync(int file) {
    if (is_in_image) delay("delay-sync");
    return next_fsync(file);
}

int rename(const char *from, const char *to) {
    if (is_in_image) delay("delay-rename");
    return next_rename(from, to);
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    if (strcmp(program_invocation_short_name, "dmtcp_restart") == 0) delay("delay-launch");
    return NEXT(connect)(socket, address, length);
}

int dmtcp_skip_memory_region_ckpting(void *area) {
    (void)area;
    if (is_in_image) delay("delay-scan");
    return 0;
}

static void hear(int event, void *data) {
    (void)data;
    if (event == PRESUSPEND) delay("delay-suspend");
    if (event == PRECHECKPOINT) delay("delay-prepare");
    if (event != RESUME && event != RESTART) return;
    is_in_image = false;
    delay("delay-resume");
}

struct plugin {
    const char *texts[6];
    void (*hear)(int, void *);
};
void dmtcp_register_plugin(struct plugin plugin) __attribute__((weak));
void *dmtcp_dlsym(void *handle, const char *name) __attribute__((weak));

void dmtcp_initialize_plugin(void) {
    dmtcp_register_plugin((struct plugin){{VERSION, "", "delays", "", "", ""}, hear});
    void (*next)(void) = dmtcp_dlsym(RTLD_NEXT, "dmtcp_initialize_plugin");
    if (next != NULL) next();
}
