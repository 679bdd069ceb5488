// A DMTCP plugin that keeps a checkpoint of several nodes from stalling. It needs nothing of ckptrace.
//
//     gcc -shared -fPIC -o drain_barrier.so drain_barrier.c
//     dmtcp_launch --with-plugin $PWD/drain_barrier.so mpiexec ...
//
// A socket counts as drained when its data ends with a marker, which DMTCP looks for ten times a second. A node that
// is done waits only for its own processes before it sends handshakes, and a handshake that reaches a slower node
// hides the marker for ever. With this plugin it waits for all nodes.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

void *dmtcp_dlsym(void *handle, const char *symbol);
void dmtcp_global_barrier(const char *name);

void dmtcp_local_barrier(const char *name) {
    void (*wait_at)(const char *) = dmtcp_global_barrier;
    if (strcmp(name, "Socket::Drain") != 0) wait_at = dmtcp_dlsym(RTLD_NEXT, "dmtcp_local_barrier");
    wait_at(name);
}
