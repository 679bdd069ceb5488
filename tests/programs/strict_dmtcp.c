// A library that treats plugins as DMTCP 5 does, and whose own have the interface VERSION. It checkpoints nothing.
// Without a VERSION it is like DMTCP 2, with which no plugin registers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int dmtcp_get_ckpt_signal(void) { return 12; }

#ifdef VERSION
struct plugin {
    const char *interface, *release, *name, *author, *address, *description;
    void (*hear)(int, void *);
};

struct plugin own_plugin = {VERSION, "9.9", "own", "DMTCP", "", "", NULL};
void dmtcp_initialize_plugin(void) __attribute__((weak));

void dmtcp_register_plugin(struct plugin plugin) {
    if (strcmp(plugin.interface, own_plugin.interface) != 0) abort();
    puts(plugin.name);
}

__attribute__((constructor)) static void start(void) { dmtcp_initialize_plugin(); }
#endif
