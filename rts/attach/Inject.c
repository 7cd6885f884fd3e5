/* The stubs of Stubs.S go in the padding between the end of a code segment and the end of its
 * page, which nothing uses. They stay there: a thread may be in one when we leave.
 *
 * Note [A clone that cleans up after itself]
 *
 * We save a thread's registers and signal mask on its own stack, and send it to code that restores
 * them. Only then do we block its signals and move it back to the start of the stub, so that after
 * each of our steps it can finish alone. There it starts a helper thread, which makes the clone,
 * waits for it and ends. The clone lets go of the file descriptors and exits; it lasts only because
 * we keep it at the entry of that call.
 *
 * The clone has no exit signal, so the program gets no SIGCHLD and its own calls of wait do not see
 * it, and the helper reaps it. If the program is our child the clone is made our child too, because
 * the last clones outlive the program.
 *
 * While we live we put the thread back ourselves, which lets the kernel decide, as it would have,
 * whether a signal that came meanwhile ends the call that the thread was in.
 */
#include "attach/Inject.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char exitStub[], exitStubRaised[], exitStubData[], exitStubEnd[];
extern const char cloneStub[], cloneStubReturn[], cloneStubEnd[];

enum { MAX_SEGMENTS = 32, MAX_STUB_WORDS = 32, RED_ZONE = 128, SYSCALL_BYTES = 2 };

/* The words of GHC's RtsConfig. */
enum {
    CONFIG_OPTIONS_ENABLED,
    CONFIG_SUGGESTIONS,
    CONFIG_HS_MAIN = 3,
    CONFIG_KEEP_CAFS,
    CONFIG_DEFAULTS_HOOK = 6,
    CONFIG_EXIT_HOOK,
    CONFIG_GC_DONE_HOOK = 11,
    CONFIG_WORDS = 14
};

typedef struct Module {
    Addr bias;
    Elf64_Phdr segments[MAX_SEGMENTS];
    size_t count;
} Module;

static bool readModule(pid_t pid, const Region *region, Module *module)
{
    Elf64_Ehdr header;
    Addr start = region->mapping.start;
    if (!region->ofCodeFile || region->mapping.offset != 0 ||
        !procRead(pid, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine != EM_X86_64 ||
        header.e_phnum > MAX_SEGMENTS ||
        !procRead(pid, start + header.e_phoff, module->segments,
                  header.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    module->count = 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (module->segments[i].p_type == PT_LOAD)
            module->segments[module->count++] = module->segments[i];
    if (module->count == 0 || module->segments[0].p_offset != 0)
        return false;
    module->bias = start - module->segments[0].p_vaddr;
    /* A small library maps its first page a second time, as data. */
    return region->mapping.executable == ((module->segments[0].p_flags & PF_X) != 0) &&
           !region->mapping.writable;
}

/* Whether the file stays mapped for as long as the process lives. */
static bool isPermanent(pid_t pid, const char *name)
{
    static const char *const libraries[] = {"/libc.so", "/libc-", "/libm.so", "/ld-", "/libHSrts"};
    const char *base = strrchr(name, '/');
    for (size_t i = 0; base && i < COUNT_OF(libraries); i++)
        if (strncmp(base, libraries[i], strlen(libraries[i])) == 0)
            return true;
    char path[64], exe[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, exe, sizeof exe - 1) > 0 && strcmp(exe, name) == 0;
}

static Addr roundUp(Addr address, Addr unit)
{
    return (address + unit - 1) / unit * unit;
}

/* The first `size` bytes of padding at or after `from`, or 0. */
static Addr findPadding(pid_t pid, const AddressSpace *space, Addr from, size_t size)
{
    Module module;
    for (size_t i = 0; i < space->regions.count; i++) {
        const Region *first = &space->regions.items[i];
        if (!readModule(pid, first, &module) || !isPermanent(pid, first->mapping.name))
            continue;
        for (size_t s = 0; s < module.count; s++) {
            Addr used = module.bias + module.segments[s].p_vaddr + module.segments[s].p_memsz;
            Addr start = roundUp(used > from ? used : from, 16), end = roundUp(used, PAGE_BYTES);
            const Region *region = spaceRegionAt(space, start);
            bool sharesPage =
                s + 1 < module.count && module.bias + module.segments[s + 1].p_vaddr < end;
            if (module.segments[s].p_flags & PF_X && start + size <= end && !sharesPage && region &&
                region->mapping.executable && region->inode == first->inode)
                return start;
        }
    }
    return 0;
}

static bool isCode(const AddressSpace *space, Addr address)
{
    const Region *region = spaceRegionAt(space, address);
    return region && region->mapping.executable;
}

static bool looksLikeConfig(const AddressSpace *space, const uint64_t *words)
{
    if ((uint32_t)words[CONFIG_OPTIONS_ENABLED] > 4 || (uint32_t)words[CONFIG_SUGGESTIONS] > 1 ||
        (uint32_t)words[CONFIG_HS_MAIN] > 1 || (uint32_t)words[CONFIG_KEEP_CAFS] > 1)
        return false;
    for (size_t i = CONFIG_DEFAULTS_HOOK; i < CONFIG_WORDS; i++)
        if (!(i == CONFIG_GC_DONE_HOOK && !words[i]) && !(words[i] && isCode(space, words[i])))
            return false;
    return true;
}

static size_t scanForConfig(pid_t pid, const AddressSpace *space, Addr start, Addr end, Addr *found)
{
    enum { STEP = 2048 };
    uint64_t words[STEP + CONFIG_WORDS - 1];
    size_t matches = 0;
    for (start = roundUp(start, 8); start < end; start += STEP * sizeof *words) {
        size_t left = (end - start) / sizeof *words;
        size_t count = left < COUNT_OF(words) ? left : COUNT_OF(words);
        if (!procRead(pid, start, words, count * sizeof *words))
            break;
        for (size_t i = 0; i + CONFIG_WORDS <= count; i++)
            if (looksLikeConfig(space, words + i)) {
                *found = start + i * sizeof *words;
                matches++;
            }
    }
    return matches;
}

/* The runtime's copy of its configuration is in a .bss section. Static closures, which also hold
 * runs of code addresses, never are. Unless there is exactly one candidate we touch none. */
static Addr findHookSlot(pid_t pid, const AddressSpace *space)
{
    enum { MAX_BSS_BYTES = 64 << 20 };
    Module module;
    Addr config = 0;
    size_t matches = 0;
    for (size_t i = 0; i < space->regions.count; i++) {
        if (!readModule(pid, &space->regions.items[i], &module))
            continue;
        for (size_t s = 0; s < module.count; s++) {
            const Elf64_Phdr *segment = &module.segments[s];
            Addr base = module.bias + segment->p_vaddr, found = 0;
            if (segment->p_memsz - segment->p_filesz > MAX_BSS_BYTES)
                continue;
            size_t count = scanForConfig(pid, space, base + segment->p_filesz,
                                         base + segment->p_memsz, &found);
            matches += found == config && count == 1 ? 0 : count;
            config = count ? found : config;
        }
    }
    return matches == 1 ? config + CONFIG_EXIT_HOOK * sizeof(Addr) : 0;
}

static bool writeCode(pid_t stopped, Addr address, const char *code, size_t size)
{
    long words[MAX_STUB_WORDS] = {0};
    memcpy(words, code, size);
    for (size_t i = 0; i * sizeof *words < size; i++)
        if (ptrace(PTRACE_POKETEXT, stopped, address + i * sizeof *words, words[i]) != 0)
            return false;
    return true;
}

static void installHook(Injection *injection, Tracer *tracer, pid_t stopped, Addr slot, Addr stub)
{
    char code[MAX_STUB_WORDS * sizeof(long)];
    size_t size = exitStubEnd - exitStub, dataAt = exitStubData - exitStub;
    Addr original;
    if (!procRead(stopped, slot, &original, sizeof original))
        return;
    /* An rtscope that was killed has left its stub in the slot. */
    if (procRead(stopped, original, code, size) && memcmp(code, exitStub, dataAt) == 0)
        memcpy(&original, code + dataAt, sizeof original);
    memcpy(code, exitStub, size);
    memcpy(code + dataAt, (Addr[]){original, slot}, size - dataAt);
    if (original == stub || !writeCode(stopped, stub, code, size) ||
        !procWrite(stopped, slot, &stub, sizeof stub))
        return;
    injection->hookSlot = slot;
    injection->originalHook = original;
    tracer->hookAt = stub + (exitStubRaised - exitStub);
}

/* A seccomp filter may kill a process for a call that it does not expect.
 * Filters that we share are a container's, and allow a fork. */
static bool toleratesCalls(pid_t pid)
{
    return procStatus(pid, "Seccomp", 10, 0) == 0 ||
           procStatus(pid, "Seccomp_filters", 10, 1) ==
               procStatus(getpid(), "Seccomp_filters", 10, 0);
}

void injectStubs(Injection *injection, Tracer *tracer, pid_t stopped, const AddressSpace *space)
{
    *injection = (Injection){0};
    size_t exitSize = roundUp(exitStubEnd - exitStub, 16), cloneSize = cloneStubEnd - cloneStub;
    Addr forExit = findPadding(stopped, space, 0, exitSize);
    if (!forExit)
        return;
    Addr slot = findHookSlot(stopped, space);
    if (slot)
        installHook(injection, tracer, stopped, slot, forExit);
    Addr forClone = findPadding(stopped, space, forExit + exitSize, roundUp(cloneSize, 16));
    if (forClone && writeCode(stopped, forClone, cloneStub, cloneSize))
        injection->cloneStub = forClone;
}

bool injectHookIsArmed(const Injection *injection, pid_t pid)
{
    Addr hook;
    return injection->hookSlot && procRead(pid, injection->hookSlot, &hook, sizeof hook) &&
           hook != injection->originalHook;
}

void injectRemove(Injection *injection, Tracer *tracer)
{
    if (injection->hookSlot && tracer->hookAt && !tracer->ended)
        procWrite(tracerLiveThread(tracer), injection->hookSlot, &injection->originalHook,
                  sizeof injection->originalHook);
    *injection = (Injection){0};
}

/* What cloneStubReturn pops. */
typedef struct CloneFrame {
    uint64_t mask, rax, rdi, rsi, rdx, r10, r9, rcx, r11, flags, rip;
} CloneFrame;

static CloneFrame frameOf(const Tracee *tracee, uint64_t mask)
{
    enum { RESTART_THROUGH_BLOCK = 516 };
    const struct user_regs_struct *r = &tracee->regs;
    CloneFrame frame = {mask,  r->rax, r->rdi, r->rsi,    r->rdx, r->r10,
                        r->r9, r->rcx, r->r11, r->eflags, r->rip};
    if (traceeWillRestart(tracee)) {
        frame.rax = (long)r->rax == -RESTART_THROUGH_BLOCK ? SYS_restart_syscall : r->orig_rax;
        frame.rip -= SYSCALL_BYTES;
    }
    return frame;
}

static bool enterStub(Addr stub, Tracee *tracee, uint64_t mask, uint64_t cloneFlags)
{
    CloneFrame frame = frameOf(tracee, mask);
    struct user_regs_struct regs = tracee->regs;
    uint64_t everySignal = UINT64_MAX;
    regs.rsp -= RED_ZONE + sizeof frame;
    regs.rip = stub + (cloneStubReturn - cloneStub);
    regs.orig_rax = -1;
    regs.r9 = cloneFlags;
    if (!procWrite(tracee->tid, regs.rsp, &frame, sizeof frame) ||
        ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs) != 0 ||
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof everySignal, &everySignal) != 0)
        return false;
    regs.rip = stub;
    return ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs) == 0;
}

/* Returns the helper, or 0. A thread that we cannot put back returns by itself. */
static pid_t startHelper(Addr stub, Tracer *tracer, Tracee *tracee, uint64_t cloneFlags)
{
    struct user_regs_struct saved = tracee->regs;
    uint64_t mask;
    pid_t helper = 0;
    if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) != 0 ||
        !enterStub(stub, tracee, mask, cloneFlags))
        return 0;
    if (tracerStep(tracer, tracee, PTRACE_SYSCALL) && tracee->stop == STOP_ENTRY &&
        tracerStep(tracer, tracee, PTRACE_SYSCALL) && tracee->stop == STOP_CLONE)
        helper = (pid_t)tracee->message;
    if (!tracerPark(tracer, tracee))
        return helper;
    /* First to where it starts no helper, since a helper must be born with signals blocked. */
    tracee->regs.rip = stub + (cloneStubReturn - cloneStub);
    tracee->regs.orig_rax = -1;
    if (ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->regs) == 0 &&
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask) == 0 &&
        ptrace(PTRACE_SETREGS, tracee->tid, 0, &saved) == 0)
        tracee->regs = saved;
    return helper;
}

/* If memory runs out, the kernel should kill the clone and not the program. */
static void offerToOomKiller(pid_t clone)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/oom_score_adj", clone);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "1000");
        close(fd);
    }
}

static pid_t runHelper(Tracer *tracer, pid_t tid)
{
    Tracee *helper = tracerAwait(tracer, tid);
    if (!helper || helper->stop != STOP_TRAP || !tracerStep(tracer, helper, PTRACE_CONT))
        return -ESRCH;
    pid_t result = -ESRCH;
    if (helper->stop == STOP_EXIT && WEXITSTATUS(helper->message) != 0)
        result = -WEXITSTATUS(helper->message);
    Tracee *clone = helper->stop == STOP_CLONE ? tracerAwait(tracer, (pid_t)helper->message) : NULL;
    if (clone) {
        clone->clone = true;
        offerToOomKiller(clone->tid);
        result = clone->tid;
    }
    if (helper->stop == STOP_CLONE || helper->stop == STOP_EXIT)
        tracerDetach(helper);
    return result;
}

/* Best is a thread that is stopped anyway, then one whose sleep can be cut short at no cost. Any
 * other call might fail or do less if it were interrupted. */
static Tracee *chooseThread(const Tracer *tracer)
{
    Tracee *sleeper = NULL;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        uint64_t call = tracee->regs.orig_rax;
        if (!tracee->member || tracee->gone || tracee->exiting)
            continue;
        if (tracee->stop == STOP_TRAP || tracee->stop == STOP_RETURN)
            return tracee;
        if (!sleeper && (call == SYS_futex || call == SYS_select || call == SYS_pselect6 ||
                         call == SYS_poll || call == SYS_restart_syscall))
            sleeper = tracee;
    }
    return sleeper;
}

bool injectLacksThread(const Injection *injection, const Tracer *tracer)
{
    return injection->cloneStub && !chooseThread(tracer);
}

pid_t injectClone(const Injection *injection, Tracer *tracer, Tracee *preferred, bool ourChild)
{
    Tracee *tracee = preferred ? preferred : chooseThread(tracer);
    if (!injection->cloneStub || !tracee || !toleratesCalls(tracee->tid) ||
        !tracerPark(tracer, tracee))
        return -ENOTSUP;
    uint64_t flags = CLONE_FILES | (ourChild ? CLONE_PARENT : 0);
    pid_t helper = startHelper(injection->cloneStub, tracer, tracee, flags);
    return helper ? runHelper(tracer, helper) : -EAGAIN;
}
