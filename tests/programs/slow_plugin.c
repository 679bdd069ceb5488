// A DMTCP plugin that holds DMTCP's own thread after a restart, once the program's threads have been let go. So the
// program ends before the plugins after this one hear that it runs. INTERFACE is the version of the plugin interface.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>

enum { RESTART = 18, RUNNING = 19 };

struct plugin {
    const char *texts[6];
    void (*hear)(int event);
};

void dmtcp_register_plugin(struct plugin);
void *dmtcp_dlsym(void *handle, const char *name);

static void hear(int event) {
    static int is_restored;
    if (event == RESTART) is_restored = 1;
    while (event == RUNNING && is_restored) pause();
}

void dmtcp_initialize_plugin(void) {
    dmtcp_register_plugin((struct plugin){{INTERFACE, "", "slow", "", "", ""}, hear});
    ((void (*)(void))dmtcp_dlsym(RTLD_NEXT, "dmtcp_initialize_plugin"))();
}
