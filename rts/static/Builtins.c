/* The files that the static command would otherwise need. static.mk has the linker send three calls
 * of its libraries here, so the rest of the code is the same in both builds. */
#include <curses.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "builtinLocale:\n"
        ".incbin \"" LOCALE_FILE "\"\n"
        "builtinLocaleEnd:\n"
        ".popsection");
extern const char builtinLocale[] __attribute__((visibility("hidden")));
extern const char builtinLocaleEnd[] __attribute__((visibility("hidden")));

int realOpen(const char *path, int flags, ...) __asm__("__real___open_nocancel");
int builtinOpen(const char *path, int flags, ...) __asm__("__wrap___open_nocancel");
SCREEN *realNewterm(const char *type, FILE *out, FILE *in) __asm__("__real_newterm");
SCREEN *builtinNewterm(const char *type, FILE *out, FILE *in) __asm__("__wrap_newterm");
void *builtinDlopen(const char *path, int flags) __asm__("__wrap_dlopen");

/* glibc opens its own files with this. It knows UTF-8 and the width of characters only from a
 * locale's LC_CTYPE, and C.UTF-8 is the only locale that we ask for. */
int builtinOpen(const char *path, int flags, ...)
{
    if (strcmp(basename(path), "LC_CTYPE") != 0) {
        va_list arguments;
        va_start(arguments, flags);
        mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
        va_end(arguments);
        return realOpen(path, flags, mode);
    }
    ssize_t size = builtinLocaleEnd - builtinLocale;
    int file = memfd_create("LC_CTYPE", MFD_CLOEXEC);
    if (file < 0 || pwrite(file, builtinLocale, size, 0) == size)
        return file;
    close(file);
    return -1;
}

/* ncurses takes a whole description in place of a folder of them. Terminals of today act as xterm
 * does, but for the Home and End keys of the multiplexers and of Linux's console. */
SCREEN *builtinNewterm(const char *type, FILE *out, FILE *in)
{
    SCREEN *screen = realNewterm(type, out, in);
    if (screen)
        return screen;
    const char *name = getenv("TERM") ?: "";
    bool likeScreen = strstr(name, "screen") || strstr(name, "tmux") || strstr(name, "linux");
    setenv("TERMINFO", likeScreen ? SCREEN_TERMINFO : XTERM_TERMINFO, true);
    return realNewterm(likeScreen ? "screen" : "xterm", out, in);
}

/* libdw would load the host's debuginfod client, which belongs to another libc. */
void *builtinDlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}
