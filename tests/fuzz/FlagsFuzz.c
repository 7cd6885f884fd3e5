/* The flags of stgrun and of rtscope. An input is GHCRTS, a bar, and words with spaces between. */
#include "Fuzz.h"
#include "RtsFlags.h"
#include "attach/Arguments.h"

#include <string.h>

enum { MAX_WORDS = 200 };

static void parseAsStgrun(int count, char **words, const char *ghcrts)
{
    char *argv[MAX_WORDS + 2] = {"stgrun"};
    memcpy(argv + 1, words, count * sizeof *words);
    int argc = count + 1;
    RtsFlags flags = defaultRtsFlags();
    RtsError error = {{0}};
    if (parseRtsFlags(&flags, &argc, argv, ghcrts, &error)) {
        REQUIRE(argc >= 1 && argc <= count + 1 && !argv[argc]);
        REQUIRE(flags.capabilities >= 1 && flags.capabilities <= MAX_CAPABILITIES);
        REQUIRE(flags.nursery_bytes > 0 && flags.nursery_bytes <= (size_t)64 << 30);
    } else {
        REQUIRE(error.message[0]);
    }
    freeRtsFlags(&flags);
}

static void parseAsRtscope(int count, char **words, const char *ghcrts)
{
    char *argv[MAX_WORDS + 1] = {0};
    memcpy(argv, words, count * sizeof *words);
    Arguments arguments;
    Error error = {0};
    if (!argumentsParse(&arguments, argv, ghcrts, &error)) {
        REQUIRE(error.message[0]);
    } else if (arguments.verb != VERB_HELP && arguments.verb != VERB_VERSION) {
        const Options *options = &arguments.options;
        REQUIRE(arguments.operandCount >= 1 && !arguments.operands[arguments.operandCount]);
        REQUIRE(options->workStack >= 16 && options->setLimit >= 1 && options->labelLength >= 1);
        REQUIRE(options->leakExitCode <= 255 && options->ignoreCount <= MAX_IGNORES);
        REQUIRE(arguments.duration >= 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text, *words[MAX_WORDS];
    REQUIRE(text);
    const char *ghcrts = strsep(&rest, "|");
    int count = 0;
    /* Each word has a block of its own, so that reading past its end shows. */
    for (const char *word; count < MAX_WORDS && (word = strsep(&rest, " \n"));)
        if (*word || rest)
            words[count++] = strdup(word);
    parseAsStgrun(count, words, ghcrts);
    parseAsRtscope(count, words, ghcrts);
    while (count > 0)
        free(words[--count]);
    free(text);
    return 0;
}
