/* Note [An exit hook that makes no system call]
 *
 * The runtime calls its onExitHook at the start of hs_exit, and we point that at a stub. The stub
 * cannot signal us: the program may have installed a seccomp filter a moment before, and the filter
 * may kill it for any call. So the stub only puts the real hook back, which we notice by polling,
 * and spins until we let it go.
 *
 * It must not wait for an rtscope that has died. So it spins only until a deadline on the
 * processor's own counter, which we keep under a second ahead for as long as we live.
 */
#include "attach/process/ExitHook.h"

#include "attach/process/Padding.h"
#include "attach/process/Stubs.h"

#include <string.h>

/* In ticks of the counter. The stub takes a deadline that is further ahead as passed. */
static const uint64_t LEASE = (1ull << EXIT_LEASE_BITS) * 7 / 8, RENEWAL = LEASE / 8;

/* What follows the stub's code. */
typedef struct StubData {
    uint64_t deadline;
    Addr original, slot;
} StubData;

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

static size_t scanForConfig(Proc proc, const AddressSpace *space, Addr start, Addr end, Addr *found)
{
    enum { STEP = 2048 };
    uint64_t words[STEP + CONFIG_WORDS - 1];
    size_t matches = 0;
    for (start = (start + 7) / 8 * 8; start < end; start += STEP * sizeof *words) {
        size_t left = (end - start) / sizeof *words;
        size_t count = left < COUNT_OF(words) ? left : COUNT_OF(words);
        if (!procRead(proc, start, words, count * sizeof *words))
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
static Addr findHookSlot(Proc proc, const AddressSpace *space)
{
    enum { MAX_BSS_BYTES = 64 << 20 };
    Module module;
    Addr config = 0;
    size_t matches = 0;
    for (size_t i = 0; i < space->regions.count; i++) {
        if (!moduleRead(proc, &space->regions.items[i], &module))
            continue;
        for (size_t s = 0; s < module.count; s++) {
            const Elf64_Phdr *segment = &module.segments[s];
            Addr base = module.bias + segment->p_vaddr, found = 0;
            if (segment->p_memsz - segment->p_filesz > MAX_BSS_BYTES)
                continue;
            size_t count = scanForConfig(proc, space, base + segment->p_filesz,
                                         base + segment->p_memsz, &found);
            matches += found == config && count == 1 ? 0 : count;
            config = count ? found : config;
        }
    }
    return matches == 1 ? config + CONFIG_EXIT_HOOK * sizeof(Addr) : 0;
}

void exitHookInstall(ExitHook *hook, Proc proc, const AddressSpace *space)
{
    *hook = (ExitHook){0};
    char code[EXIT_STUB_BYTES];
    size_t dataAt = exitStubData - exitStub;
    Addr stub = paddingFind(proc, space).exit;
    StubData data = {.slot = stub ? findHookSlot(proc, space) : 0};
    if (!data.slot || !procRead(proc, data.slot, &data.original, sizeof data.original))
        return;
    /* An rtscope that was killed has left its stub in the slot. */
    if (procRead(proc, data.original, code, sizeof code) && memcmp(code, exitStub, dataAt) == 0)
        memcpy(&data, code + dataAt, sizeof data);
    data.deadline = stubClock() + LEASE;
    memcpy(code, exitStub, sizeof code);
    memcpy(code + dataAt, &data, sizeof data);
    if (data.original != stub && procWriteCode(proc, stub, code, sizeof code) &&
        procWriteCode(proc, data.slot, &stub, sizeof stub))
        *hook = (ExitHook){data.slot, data.original, stub, data.deadline};
}

static bool setDeadline(const ExitHook *hook, Proc proc, uint64_t deadline)
{
    return procWriteCode(proc, hook->stub + (exitStubData - exitStub), &deadline, sizeof deadline);
}

HookState exitHookPoll(ExitHook *hook, Proc proc)
{
    uint64_t before = hook->deadline, renewed = stubClock() + LEASE;
    Addr current;
    /* If we could not see the program wait, it must not wait for us. */
    if (!procRead(proc, hook->slot, &current, sizeof current))
        return HOOK_ARMED;
    /* It may have come and gone just before the renewal, so we look again. */
    if (renewed - before > RENEWAL && setDeadline(hook, proc, renewed)) {
        hook->deadline = renewed;
        procRead(proc, hook->slot, &current, sizeof current);
    }
    if (current != hook->original)
        return HOOK_ARMED;
    return stubClock() < before ? HOOK_WAITING : HOOK_MISSED;
}

void exitHookRemove(ExitHook *hook, Proc proc)
{
    if (hook->slot) {
        procWriteCode(proc, hook->slot, &hook->original, sizeof hook->original);
        setDeadline(hook, proc, 0);
    }
    *hook = (ExitHook){0};
}
