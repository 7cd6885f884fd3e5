/* Helpers for the tests here and in tests/patched. */
#include "Support.h"

static StgProgram *program;

void startRuntime(const char *text, bool stress)
{
    RtsFlags flags = defaultRtsFlags();
    RtsError error;
    char *argv[] = {"tests", "+RTS", getenv("TEST_RTS_FLAG"), NULL};
    int argc = argv[2] ? 3 : 0;
    if (!parseRtsFlags(&flags, &argc, argv, text, &error))
        fail_msg("%s", error.message);
    flags.gc_stress = stress;
    hs_init_flags(&flags);
}

int stopRuntime(void **state)
{
    (void)state;
    int status = generations ? hs_exit(0) : 0;
    freeProgram(program);
    program = NULL;
    return status;
}

void loadSource(const char *source)
{
    RtsError error;
    program = compileProgram("t.stg", source, strlen(source), &error);
    if (!program)
        fail_msg("%s\nin: %.300s", error.message, source);
}

StgClosure *global(const char *name)
{
    StgClosure *closure = lookupGlobal(program, name);
    assert_non_null(closure);
    return closure;
}

int64_t evalInt(StgClosure *closure)
{
    RunOutcome outcome = rts_eval(closure);
    if (outcome.ending != RUN_FINISHED)
        fail_msg("the run did not finish: %s", outcome.error.message);
    int64_t value = 0;
    assert_true(rts_getInt(outcome.value, &value));
    return value;
}

void assertResult(const char *flags, bool stress, const char *source, int64_t expected)
{
    startRuntime(flags, stress);
    loadSource(source);
    int64_t value = evalInt(global("main"));
    if (value != expected)
        fail_msg("got %ld, not %ld, with '%s' from: %.300s", value, expected, flags, source);
    assertBlocksAddUp();
    stopRuntime(NULL);
}

void assertEnding(const char *flags, const char *source, RunEnding ending, const char *text)
{
    startRuntime(flags, false);
    loadSource(source);
    RunOutcome outcome = rts_eval(global("main"));
    assertContains(outcome.error.message, text);
    assert_int_equal(outcome.ending, ending);
    performMajorGC(); /* the heap must have been left sound */
    assertBlocksAddUp();
    stopRuntime(NULL);
}

void assertContains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected \"%s\" in \"%s\"", part, text);
}

static StgWord blocksOn(const bdescr *list)
{
    StgWord n = 0;
    for (const bdescr *bd = list; bd; bd = bd->link)
        n += bd->blocks < BLOCKS_PER_MBLOCK ? bd->blocks
                                            : blocksToMBlocks(bd->blocks) * BLOCKS_PER_MBLOCK;
    return n;
}

static StgWord wordsOn(const bdescr *list)
{
    StgWord n = 0;
    for (const bdescr *bd = list; bd; bd = bd->link)
        n += bd->free - bd->start;
    return n;
}

void assertBlocksAddUp(void)
{
    StgWord owned = 0, unused = blocksOn(free_mblock_list);
    for (int i = 0; i < NUM_FREE_LISTS; i++)
        unused += blocksOn(free_list[i]);
    for (const generation *gen = g0; gen <= oldest_gen; gen++) {
        owned += blocksOn(gen->blocks) + blocksOn(gen->large_objects);
        assert_int_equal(gen->n_blocks, blocksOn(gen->blocks));
        assert_int_equal(gen->n_words, wordsOn(gen->blocks));
        assert_int_equal(gen->n_large_words, wordsOn(gen->large_objects));
    }
    for (uint32_t i = 0; i < n_capabilities; i++)
        owned +=
            blocksOn(capabilities[i]->nursery.blocks) + blocksOn(capabilities[i]->mut_lists[1]);
    assert_int_equal(owned, n_alloc_blocks);
    assert_int_equal(owned + unused, mblocks_allocated * BLOCKS_PER_MBLOCK);
}

char *repeatText(const char *before, const char *piece, int n, const char *after)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    assert_non_null(out);
    fputs(before, out);
    for (int i = 0; i < n; i++)
        fprintf(out, piece, i);
    fputs(after, out);
    assert_int_equal(fclose(out), 0);
    return text;
}
