// A DMTCP plugin that times a job from inside. Whenever DMTCP lets a process go on after a checkpoint or a restart,
// it adds a line to the file "resumed": when the pause began and when it ended, in seconds.
#include <version.h>
// After version.h, which it would look for in a folder that is not installed.
#include <dmtcp.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static double suspended;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void on_event(DmtcpEvent_t event, DmtcpEventData_t *data) {
    (void)data;
    if (event == DMTCP_EVENT_PRESUSPEND) suspended = now();
    if (event != DMTCP_EVENT_RUNNING || suspended == 0) return;
    char line[64];
    int length = snprintf(line, sizeof line, "%.6f %.6f\n", suspended, now());
    int file = open("resumed", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(file, line, length) != length) _exit(1);
    close(file);
}

static const DmtcpPluginDescriptor_t stopwatch = {
    DMTCP_PLUGIN_API_VERSION, DMTCP_PACKAGE_VERSION, "stopwatch", "", "", "Times pauses", on_event};

DMTCP_DECL_PLUGIN(stopwatch);
