// Loads "./plugin.so" in the way that the first argument names, and calls its `work` with its handle.
#include "cases.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

static const char PLUGIN[] = "./plugin.so";

static void *loaded(void *handle) {
    if (!handle) fprintf(stderr, "%s\n", dlerror()), exit(98);
    return handle;
}

static void *work_in(void *handle) {
    ((void (*)(void *))loaded(dlsym(loaded(handle), "work")))(handle);
    return handle;
}

static void local_lazy(void) { work_in(dlopen(PLUGIN, RTLD_LOCAL | RTLD_LAZY)); }
static void local_now(void) { work_in(dlopen(PLUGIN, RTLD_LOCAL | RTLD_NOW)); }
static void global_lazy(void) { work_in(dlopen(PLUGIN, RTLD_GLOBAL | RTLD_LAZY)); }
static void global_now(void) { work_in(dlopen(PLUGIN, RTLD_GLOBAL | RTLD_NOW)); }
static void deep(void) { work_in(dlopen(PLUGIN, RTLD_DEEPBIND | RTLD_NOW)); }
static void apart(void) { work_in(dlmopen(LM_ID_NEWLM, PLUGIN, RTLD_NOW)); }
static void only_loaded(void) { loaded(dlopen(PLUGIN, RTLD_NOW)); }

// Takes the place where the library with `function` was, so that it comes back at another.
static void close_and_displace(void *handle, const char *function) {
    Dl_info place;
    MUST(dladdr(loaded(dlsym(handle, function)), &place) && dlclose(handle) == 0);
    MUST(mmap(place.dli_fbase, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

// A real MPI library can be initialized only once.
static void used_after_reload(void) {
    close_and_displace(loaded(dlopen(PLUGIN, RTLD_NOW)), "MPI_Init");
    local_lazy();
}

static void used_in_three_loads(void) {
    for (int load = 0; load < 3; load++) close_and_displace(work_in(dlopen(PLUGIN, RTLD_LAZY)), "MPI_Init");
}

enum { BYSTANDERS = 200 };
static void *bystanders[BYSTANDERS];
static pthread_barrier_t barrier;

static void *close_bystanders(void *unused) {
    pthread_barrier_wait(&barrier);
    for (int index = 0; index < BYSTANDERS; index++) MUST(dlclose(bystanders[index]) == 0);
    return unused;
}

static void while_others_are_closed(void) {
    pthread_t closer;
    for (int index = 0; index < BYSTANDERS; index++) {
        char name[32];
        snprintf(name, sizeof name, "./bystander-%d.so", index);
        bystanders[index] = loaded(dlopen(name, RTLD_NOW));
    }
    void *handle = loaded(dlopen(PLUGIN, RTLD_NOW));
    void (*work)(void *) = (void (*)(void *))loaded(dlsym(handle, "work"));
    MUST(pthread_barrier_init(&barrier, NULL, 2) == 0 && pthread_create(&closer, NULL, close_bystanders, NULL) == 0);
    pthread_barrier_wait(&barrier);
    work(handle);
    MUST(pthread_join(closer, NULL) == 0);
}

int main(int argc, char **argv) {
    CASE(local_lazy);
    CASE(local_now);
    CASE(global_lazy);
    CASE(global_now);
    CASE(deep);
    CASE(apart);
    CASE(only_loaded);
    CASE(used_after_reload);
    CASE(used_in_three_loads);
    CASE(while_others_are_closed);
    return 2;
}
