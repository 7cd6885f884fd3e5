/* The answers to gdb's questions. Each writes a bounded amount of text, whatever the heap holds.
 *
 * The Python files only give this library the program's mappings, registers and memory, and print
 * its text. To add a command, write an Answer, list it in Inspector.c, and add a function with its
 * help to rtscope_gdb.py. */
#pragma once

#include "report/text/ClosureText.h"
#include "report/text/Text.h"

#include <inttypes.h>

#define ADDRESS "0x%" PRIx64

typedef struct Question {
    Heap *heap;
    const char *refusal; /* if not NULL, the heap is bare, for this reason */
    const char *program;
    uint64_t subject;          /* an address or a thread's number */
    const char *name, *heldBy; /* of a type, and a part of its holder; each may be NULL */
    uint64_t amount;           /* a depth or a number of rows */
    Text *out;
    Error *error;
} Question;

typedef bool Answer(const Question *question);

/* For the pretty-printers: one line without its end. These need only a bare heap. */
Answer printClosure, printDescriptor, printStack;
/* For the commands. */
Answer answerClosure, answerBlock, answerMegablocks, answerThreads, answerBacktrace;
Answer answerShow, answerLargest, answerHolders, answerInstances, answerRetained, answerWaste;
Answer answerRetainers, answerCensus, answerLeaks, answerSanity;

/* At most about a line of closureText. */
void putBrief(const Question *question, Addr pointer, unsigned depth);
/* The same after the pointer itself, unless the text begins by giving it. */
void putAddressed(const Question *question, Addr pointer, unsigned depth);
/* "... and 3 more threads", if `count` is over `shown`. */
void putOmitted(Text *out, uint64_t count, uint64_t shown, const char *things);
