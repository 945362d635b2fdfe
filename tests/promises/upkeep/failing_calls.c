/* Preloaded into a test's own process, it fails one write, sync or rename under one folder.
 * Arrow and DuckDB write from C++, where patching Python would not reach. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MOST_CALLS 8192
#define PATH_BYTES 512

static char folder[PATH_BYTES], calls[MOST_CALLS][PATH_BYTES + 16];
static int call_count, failing_call;

/* An empty folder switches it off, and a negative number fails no call. */
void watch(const char *under, int failing) {
    snprintf(folder, sizeof folder, "%s", under);
    failing_call = failing;
    if (*under) call_count = 0;
}

int counted(void) { return call_count; }

const char *described(int number) { return calls[number]; }

static int fails(const char *kind, const char *path) {
    if (!*folder || strncmp(path, folder, strlen(folder))) return 0;
    int number = __atomic_fetch_add(&call_count, 1, __ATOMIC_SEQ_CST);
    if (number < MOST_CALLS) snprintf(calls[number], sizeof calls[0], "%s %s", kind, path);
    if (number != failing_call) return 0;
    errno = strcmp(kind, "write") ? EIO : ENOSPC;
    return 1;
}

static int fails_on(const char *kind, int descriptor) {
    char link[32], path[PATH_BYTES] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return *folder && readlink(link, path, sizeof path - 1) > 0 && fails(kind, path);
}

#define UNLESS(failure, name, ...) \
    return failure ? -1 : ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

ssize_t write(int d, const void *b, size_t n) { UNLESS(fails_on("write", d), write, d, b, n); }

ssize_t pwrite(int d, const void *b, size_t n, off_t at) {
    UNLESS(fails_on("write", d), pwrite, d, b, n, at);
}

ssize_t pwrite64(int d, const void *b, size_t n, off64_t at) {
    UNLESS(fails_on("write", d), pwrite64, d, b, n, at);
}

int fsync(int d) { UNLESS(fails_on("sync", d), fsync, d); }

int fdatasync(int d) { UNLESS(fails_on("sync", d), fdatasync, d); }

int rename(const char *from, const char *to) { UNLESS(fails("rename", to), rename, from, to); }
