// Prints which functions exist, by a weak reference and by dlsym. NAMES is a list of X(function).
// Built with -DEARLY it is a library, which does so in its constructor.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define X(name) extern void weak_##name(void) __asm__(#name) __attribute__((weak));
NAMES
#undef X

static void show(const char *when, const char *name, void (*volatile referenced)(void)) {
    printf("%s %s %d %d\n", when, name, referenced != NULL, dlsym(RTLD_DEFAULT, name) != NULL);
}

static void show_all(const char *when) {
#define X(name) show(when, #name, weak_##name);
    NAMES
}

#ifdef EARLY
__attribute__((constructor)) static void early(void) { show_all("constructor"); }
#else
int main(void) { show_all("main"); }
#endif
