#include "attach/process/Permission.h"

#include "attach/process/Stubs.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

static int yamaScope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    int scope = file ? fgetc(file) - '0' : 0;
    if (file)
        fclose(file);
    return scope;
}

/* gVisor lacks this file. Its waitid also leaves out half of what tells one stop from another. */
bool permissionKernelServes(Error *error)
{
    return access("/proc/self/syscall", F_OK) == 0 ||
           failWith(error, "there is no /proc/self/syscall, as under gVisor or with no /proc, so a "
                           "program cannot be stopped safely here; use an ordinary Linux kernel, "
                           "or `rtscope core` on a core file");
}

bool permissionExplain(pid_t pid, int cause, Error *error)
{
    if (cause == ESRCH)
        return failWith(error, "there is no process %d", pid);
    uint64_t other = procStatus(pid, "TracerPid", 10, 0), owner = procStatus(pid, "Uid", 10, 0);
    bool ours = procStatus(pid, "PPid", 10, 0) == (uint64_t)getpid();
    int scope = yamaScope();
    if (other)
        return failWith(error,
                        "cannot trace process %d: process %d traces it already; detach that "
                        "debugger or tracer first",
                        pid, (int)other);
    if (geteuid() != 0 && owner != geteuid())
        return failWith(error,
                        "cannot trace process %d: it belongs to user %u; run rtscope as that user "
                        "or as root",
                        pid, (unsigned)owner);
    bool lacksCapability = !(procStatus(getpid(), "CapEff", 16, UINT64_MAX) >> CAP_SYS_PTRACE & 1);
    if (scope >= 3)
        return failWith(error,
                        "Yama forbids all tracing until the next boot "
                        "(kernel.yama.ptrace_scope is 3); use `rtscope core` on a core file");
    if (geteuid() == 0 && lacksCapability)
        return failWith(error,
                        "cannot trace process %d: rtscope runs as root, but lacks CAP_SYS_PTRACE; "
                        "start the container with --cap-add=SYS_PTRACE",
                        pid);
    if (scope == 2 || (scope == 1 && !ours))
        return failWith(error,
                        "Yama forbids tracing process %d (kernel.yama.ptrace_scope is %d); run "
                        "rtscope as root,%s or allow it with `sysctl kernel.yama.ptrace_scope=0`",
                        pid, scope, scope == 1 ? " start the program with `rtscope run`," : "");
    return failWith(error,
                    "cannot trace process %d: ptrace: %s; a container needs --cap-add=SYS_PTRACE "
                    "and a seccomp profile that allows ptrace, and a set-uid program needs root",
                    pid, strerror(cause));
}

/* As execvp would find it, if the process has our PATH. */
static bool findCommand(const char *command, char path[PATH_MAX], struct stat *file)
{
    snprintf(path, PATH_MAX, "%s", command);
    if (strchr(command, '/'))
        return stat(path, file) == 0;
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", command);
        if (access(path, X_OK) == 0)
            return stat(path, file) == 0;
        folder += length;
        if (!*folder)
            return false;
    }
}

const char *permissionWithheld(pid_t pid, const char *command)
{
    char path[PATH_MAX];
    struct stat file;
    struct statvfs mount;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (stat(path, &file) != 0 && !findCommand(command, path, &file))
        return NULL;
    const char *privilege = NULL;
    if (file.st_mode & S_ISUID && procEffectiveId(pid, "Uid") != file.st_uid)
        privilege = "is set-uid";
    else if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP &&
             procEffectiveId(pid, "Gid") != file.st_gid)
        privilege = "is set-gid";
    else if (getxattr(path, "security.capability", NULL, 0) > 0 &&
             procStatus(pid, "CapPrm", 16, 0) == 0)
        privilege = "has file capabilities";
    /* In these two cases it would have had none without us either. */
    if (privilege && (procStatus(pid, "NoNewPrivs", 10, 0) != 0 ||
                      (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID)))
        return NULL;
    return privilege;
}

/* Where the path that was given to exec lies in the process, if it leads to the executable, which
 * it does not for a script; or 0. */
static Addr findExecPath(Proc proc)
{
    Elf64_auxv_t entries[64] = {0};
    int fd = procOpen(proc.pid, "auxv");
    ssize_t size = fd >= 0 ? read(fd, entries, sizeof entries) : 0;
    if (fd >= 0)
        close(fd);
    Addr at = 0;
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++)
        at = entries[i].a_type == AT_EXECFN ? entries[i].a_un.a_val : at;
    char given[PATH_MAX] = "", path[PATH_MAX + 64];
    for (size_t i = 0; i + 1 < sizeof given && procRead(proc, at + i, given + i, 1) && given[i];)
        i++;
    struct stat named, running;
    snprintf(path, sizeof path, "/proc/%d/%s/%s", proc.pid, *given == '/' ? "root" : "cwd", given);
    if (stat(path, &named) != 0)
        return 0;
    snprintf(path, sizeof path, "/proc/%d/exe", proc.pid);
    bool same = stat(path, &running) == 0 && running.st_dev == named.st_dev &&
                running.st_ino == named.st_ino;
    return same ? at : 0;
}

bool permissionExecAgain(Proc proc, Addr entry)
{
    char code[128];
    Addr path = findExecPath(proc) ?: entry + (execStubOwnPath - execStub);
    memcpy(code, execStub, execStubEnd - execStub);
    memcpy(code + (execStubData - execStub), &path, sizeof path);
    return procWriteCode(proc, entry, code, execStubEnd - execStub);
}
