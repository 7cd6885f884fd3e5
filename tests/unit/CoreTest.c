/* The core reader on cores that are built here byte by byte, and the writer through the reader. */
#include "TinyCore.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct Fixture {
    char folder[32];
    Program program;
    Core core;
    CoreFacts facts;
    Error error;
    Memory *memory;
} Fixture;

static void writeFile(const char *path, const void *bytes, size_t size)
{
    FILE *out = fopen(path, "w");
    assert_non_null(out);
    assert_int_equal(fwrite(bytes, 1, size, out), size);
    assert_int_equal(fclose(out), 0);
}

static int setUp(void **state)
{
    Fixture *f = *state = calloc(1, sizeof *f);
    strcpy(f->folder, "/tmp/rtscope-core-XXXXXX");
    assert_non_null(mkdtemp(f->folder));
    assert_int_equal(chdir(f->folder), 0);
    buildProgram(&f->program);
    buildCore(&f->core, &f->program);
    writeFile("program", &f->program, sizeof f->program);
    return 0;
}

/* The folder goes only if nothing else, such as half a saved core, was left in it. */
static int tearDown(void **state)
{
    Fixture *f = *state;
    static const char *const files[] = {"program", "copy", "core", "saved"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(files[i]);
    int failed = chdir("/") | rmdir(f->folder);
    memoryClose(f->memory);
    free(f);
    return failed;
}

static bool openPath(Fixture *f, const char *path, const char *exe)
{
    memoryClose(f->memory);
    f->memory = coreOpen(path, exe, &f->facts, &f->error);
    return f->memory != NULL;
}

static bool openCore(Fixture *f, const char *exe)
{
    writeFile("core", &f->core, sizeof f->core);
    return openPath(f, "core", exe);
}

/* -1 for a byte that is missing. */
static int byteAt(Fixture *f, Addr address)
{
    const uint8_t *byte = memoryView(f->memory, address, 1);
    return byte ? *byte : -1;
}

static void assertRefused(const Fixture *f, const char *cause)
{
    assert_null(f->memory);
    if (!strstr(f->error.message, cause))
        fail_msg("\"%s\" does not say \"%s\"", f->error.message, cause);
}

static void readsAKernelCore(void **state)
{
    Fixture *f = *state;
    assert_true(openCore(f, NULL));
    assert_int_equal(byteAt(f, CODE), 'c');
    assert_int_equal(byteAt(f, DATA), 'D');
    assert_int_equal(byteAt(f, HEAP + PAGE - 1), 'H');
    assert_int_equal(byteAt(f, HEAP + PAGE), -1);
    assert_int_equal(byteAt(f, END), -1);
    assert_memory_equal(memoryView(f->memory, DATA - 1, 2), "cD", 2);
    assert_string_equal(memoryMappingAt(f->memory, CODE)->file, "program");
    size_t count;
    const Registers *threads = memoryThreads(f->memory, &count);
    assert_int_equal(count, 1);
    assert_int_equal(threads[0].haskellSp, HEAP + 64);
    assert_int_equal(threads[0].others[12], 14);
    assert_int_equal(f->facts.pid, PID);
    assert_false(f->facts.saved);
}

static void readsCodeThatGcoreGivesNoSegment(void **state)
{
    Fixture *f = *state;
    f->core.code.p_type = PT_NULL;
    assert_true(openCore(f, NULL));
    assert_int_equal(byteAt(f, CODE), 'c');
    assert_true(memoryMappingAt(f->memory, CODE)->executable);
}

static void neverTakesWritableBytesFromTheFile(void **state)
{
    Fixture *f = *state;
    f->core.data.p_filesz = 0;
    f->core.data.p_flags = PF_R; /* as the loader leaves it after relocating */
    f->core.code.p_flags |= PF_W;
    assert_true(openCore(f, NULL));
    assert_int_equal(byteAt(f, DATA), -1);
    assert_int_equal(byteAt(f, CODE), -1);
}

static void namesAMissingExecutable(void **state)
{
    Fixture *f = *state;
    assert_int_equal(rename("program", "copy"), 0);
    openCore(f, NULL);
    assertRefused(f, "missing executable");
    assertRefused(f, "--exe");
    assert_true(openCore(f, "copy"));
    assert_int_equal(byteAt(f, CODE), 'c');
}

static void namesAWrongExecutable(void **state)
{
    Fixture *f = *state;
    f->program.bytes[BUILD_ID_AT]++;
    writeFile("copy", &f->program, sizeof f->program);
    openCore(f, "copy");
    assertRefused(f, "wrong executable");

    f->core.headers.p_filesz = 0; /* with no bytes in common, the entry point still tells */
    f->program.file.e_entry++;
    writeFile("copy", &f->program, sizeof f->program);
    openCore(f, "copy");
    assertRefused(f, "wrong executable");
}

static void acceptsTheUnstrippedExecutable(void **state)
{
    Fixture *f = *state;
    f->program.file.e_shoff = 0x2800;
    f->program.file.e_shentsize = sizeof(Elf64_Shdr);
    f->program.file.e_shnum = 1;
    writeFile("copy", &f->program, sizeof f->program);
    assert_true(openCore(f, "copy"));
}

static void namesEveryTruncation(void **state)
{
    Fixture *f = *state;
    size_t whole = offsetof(Core, heapBytes) + PAGE;
    for (size_t size = 0; size < whole; size += size < 1200 ? 7 : 997) {
        writeFile("core", &f->core, size);
        openPath(f, "core", NULL);
        assertRefused(f, "truncated");
    }
}

static void namesWhatIsNotACore(void **state)
{
    Fixture *f = *state;
    writeFile("core", "module Main where\n", 18);
    const char *const paths[] = {"core", "program", "."};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        openPath(f, paths[i], NULL);
        assertRefused(f, "not a core file");
    }
    openPath(f, "absent", NULL);
    assertRefused(f, "No such file");
    f->core.file.e_machine = EM_RISCV;
    openCore(f, NULL);
    assertRefused(f, "x86-64");
}

static void namesDamage(void **state)
{
    Fixture *f = *state;
    f->core.heap.p_vaddr = DATA + 8;
    openCore(f, NULL);
    assertRefused(f, "damaged");
    buildCore(&f->core, &f->program);
    f->core.notes.fileCount = UINT64_MAX / 24 + 2;
    openCore(f, NULL);
    assertRefused(f, "damaged");
}

static bool save(Fixture *f, const char *path, Addr heapStart)
{
    static const SavedPlace places[] = {{CODE + 8, {"Main.f", true, .type = "\xff<Int>"}}};
    const Segment segments[] = {{CODE, DATA, 0, PAGE, PF_R | PF_X},
                                {heapStart, HEAP + 2 * PAGE, 0, PAGE, PF_R | PF_W}};
    SavedNote note = {.facts = {.sample = {.seconds = 1.5,
                                           .pauseMs = 2.5,
                                           .afterMajorGc = true,
                                           .moment = MOMENT_EXITING,
                                           .rssBytes = 777},
                                .time = 1e9,
                                .places = places,
                                .placeCount = 1},
                      .threadCount = 1};
    assert_true(openCore(f, NULL));
    note.mappings = memoryMappings(f->memory, &note.mappingCount);
    Output output;
    bool saved = outputOpen(&output, path, &f->error) &&
                 coreWrite(&output, f->memory, segments, COUNT_OF(segments), &note, &f->error);
    outputClose(&output);
    return saved;
}

static void aSavedCoreNeedsNoExecutable(void **state)
{
    Fixture *f = *state;
    assert_true(save(f, "saved", HEAP));
    unlink("program");
    assert_true(openPath(f, "saved", NULL));
    assert_int_equal(byteAt(f, CODE), 'c');
    assert_int_equal(byteAt(f, HEAP), 'H');
    assert_int_equal(byteAt(f, HEAP + PAGE), 0);
    assert_int_equal(byteAt(f, DATA), -1);
    assert_string_equal(memoryMappingAt(f->memory, DATA)->name, "program");
    assert_null(memoryMappingAt(f->memory, DATA)->file);
    size_t count;
    assert_int_equal(memoryThreads(f->memory, &count)->others[12], 14);
    const CoreFacts *facts = &f->facts;
    assert_true(facts->saved && facts->time == 1e9 && facts->sample.seconds == 1.5 &&
                facts->sample.pauseMs == 2.5 && facts->sample.afterMajorGc &&
                facts->sample.moment == MOMENT_EXITING && facts->sample.rssBytes == 777);
    assert_int_equal(facts->placeCount, 1);
    assert_int_equal(facts->places[0].address, CODE + 8);
    assert_string_equal(facts->places[0].place.name, "Main.f");
    assert_true(facts->places[0].place.nameIsGuess);
    assert_null(facts->places[0].place.location);
    assert_string_equal(facts->places[0].place.type, "\xff<Int>");
}

static void aFailedSaveKeepsTheOldFile(void **state)
{
    Fixture *f = *state;
    assert_true(save(f, "saved", HEAP));
    assert_false(save(f, "saved", HEAP + PAGE));
    assert_false(save(f, "absent/saved", HEAP));
    assert_false(save(f, ".", HEAP));
    assert_true(openPath(f, "saved", NULL));
    assert_int_equal(byteAt(f, HEAP), 'H');
}

static void refusesALaterFormatByName(void **state)
{
    Fixture *f = *state;
    NoteHeader header = {.format = SAVED_FORMAT + 1};
    Pool pool = {0};
    SavedNote note;
    assert_false(savedNoteDecode(&header, sizeof header, &pool, &note, &f->error));
    assertRefused(f, "use a newer one");
}

/* Changes each byte of the headers and notes in turn. Some results open and some are refused;
 * none may crash or upset a sanitizer. */
static void corruptEachByte(Fixture *f, uint8_t *bytes, size_t size, size_t headerBytes)
{
    size_t refused = 0;
    for (size_t i = 0; i < headerBytes; i++) {
        bytes[i] ^= 0xff;
        writeFile("core", bytes, size);
        bytes[i] ^= 0xff;
        refused += !openPath(f, "core", NULL);
        for (Addr at = HEADERS; f->memory && at < END; at += PAGE)
            byteAt(f, at);
    }
    assert_in_range(refused, 50, headerBytes - 50);
}

static void survivesCorruptHeaders(void **state)
{
    Fixture *f = *state;
    corruptEachByte(f, (uint8_t *)&f->core, sizeof f->core, offsetof(Core, headerBytes));
    assert_true(save(f, "saved", HEAP));
    uint8_t bytes[4 * PAGE];
    FILE *in = fopen("saved", "r");
    size_t size = fread(bytes, 1, sizeof bytes, in);
    fclose(in);
    corruptEachByte(f, bytes, size, size - 2 * (size_t)PAGE);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, setUp, tearDown)
    const struct CMUnitTest tests[] = {
        TEST(readsAKernelCore),
        TEST(readsCodeThatGcoreGivesNoSegment),
        TEST(neverTakesWritableBytesFromTheFile),
        TEST(namesAMissingExecutable),
        TEST(namesAWrongExecutable),
        TEST(acceptsTheUnstrippedExecutable),
        TEST(namesEveryTruncation),
        TEST(namesWhatIsNotACore),
        TEST(namesDamage),
        TEST(aSavedCoreNeedsNoExecutable),
        TEST(aFailedSaveKeepsTheOldFile),
        TEST(refusesALaterFormatByName),
        TEST(survivesCorruptHeaders),
    };
    return cmocka_run_group_tests_name("cores", tests, NULL, NULL);
}
