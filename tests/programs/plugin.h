// Shared by the libraries that loader.c loads. With -DWITH_MAIN such a library is a program instead, and with
// -DBY_DLSYM it asks its handle for each function that it calls through FOUND.
#include "cases.h"

#include <dlfcn.h>

#ifdef BY_DLSYM
#define QUOTED(name) #name
#define FOUND(function) ((__typeof__(function) *)dlsym(handle, QUOTED(function)))
#else
#define FOUND(function) ((void)handle, function)
#endif

void work(void *handle);

#ifdef WITH_MAIN
int main(void) { work(RTLD_DEFAULT); }
#endif
