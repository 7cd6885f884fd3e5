/* The closure printer: one line of text for a pointer that may lead anywhere.
 *
 *     Just(I#(3))      [I#(1), I#(2) | THUNK@0x4200005010]      "a String"
 *     THUNK_1_0<go, Sum.hs:9>@0x4200005010(I#(7))      PAP/1(FUN_STATIC/2<add>, I#(1))
 *     BLACKHOLE@0x4200005010(value: I#(42))
 *     BLACKHOLE@0x4200005010(evaluating: TSO@0x4200006000(thread 2, runnable))
 *     BLACKHOLE@0x4200005010(queue: BLOCKING_QUEUE@0x4200007000(thread 2 evaluates, 3 waiting))
 *
 * docs/gdb.md has the whole notation. The time taken is bounded by the size of the buffer.
 *
 * Note [Printing live memory]
 *
 * Other threads may run, enter and update thunks while this prints, but must not collect. Each
 * field is loaded once, and whatever it holds is then checked like any other pointer, so a line may
 * be a moment old, but is never unsafe. A Target and a Memory keep caches without locks: each OS
 * thread needs its own pair. Once those caches are warm, printing allocates nothing.
 *
 * Headers and fields are loaded with acquire. Otherwise AArch64 could load a thunk's empty
 * indirectee first and its BLACKHOLE header second. The other half of the bargain is
 * Note [The order of stores] in runtime/Words.h.
 */
#pragma once

#include "heap/Closure.h"

enum { MAX_CLOSURE_DEPTH = 64 };

typedef struct ClosureStyle {
    unsigned depth;     /* levels whose fields are shown; indirections and list cells are free */
    unsigned width;     /* most fields or elements of one closure or list; 0 means 16 */
    bool hideAddresses; /* each is [addr] */
    bool hideNumbers;   /* each unboxed word, thread number and count is _ */
} ClosureStyle;

typedef struct Printed {
    size_t length; /* without the terminator */
    bool cut;      /* the buffer was too small, and the text ends in "..." */
} Printed;

/* Enough of a Heap to decode and print closures, with no blocks and no roots. It owns nothing. */
typedef struct BareHeap {
    Heap heap;
    HeapIndex index;
} BareHeap;

/* Gives &bare->heap, which is good while `bare` stays where it is. */
Heap *bareHeap(BareHeap *bare, Target *target, Memory *memory);

/* Both write printable UTF-8 and a terminator, with no newline. The pointer may be tagged. */
Printed closureText(Heap *heap, Addr pointer, ClosureStyle style, char *buffer, size_t size);
/* For a frame from nextFrame. */
Printed frameText(Heap *heap, const Closure *frame, ClosureStyle style, char *buffer, size_t size);
