/* Makes the FAULT_AT-th change to the disk fail with a full disk, kills the process there, or lets another writer in. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int count;

static int strikes(void) {
    if (__atomic_add_fetch(&count, 1, __ATOMIC_SEQ_CST) != atoi(getenv("FAULT_AT"))) return 0;
    close(open(getenv("FAULT_SIGN"), O_WRONLY | O_CREAT, 0600));
    const char *kind = getenv("FAULT");
    if (*kind == 'k') raise(SIGKILL);
    if (*kind == '/') {
        syscall(SYS_write, open(kind, O_WRONLY | O_APPEND | O_CREAT, 0600), "{\"late\":1}\n", 11);
        return 0;
    }
    errno = ENOSPC;
    return 1;
}

#define FAULTY(type, name, parameters, arguments, condition) \
    type name parameters { return (condition) && strikes() ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; }

FAULTY(ssize_t, write, (int file, const void *bytes, size_t size), (file, bytes, size), file > 2)
FAULTY(ssize_t, copy_file_range, (int a, off64_t *b, int c, off64_t *d, size_t e, unsigned f), (a, b, c, d, e, f), a >= 0)
FAULTY(int, rename, (const char *from, const char *to), (from, to), 1)
FAULTY(int, linkat, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e), 1)
FAULTY(int, unlink, (const char *path), (path), 1)
FAULTY(int, mkdir, (const char *path, unsigned mode), (path, mode), 1)
FAULTY(int, fsync, (int file), (file), 1)
