/* The value printer: a closure as Haskell's `show` would write it, as far as it is evaluated.
 *
 *     Just (-3)      [1,2,3]      [1,2] ++ _<Sum.hs:9>      "a String" ++ _
 *     fromList [("ada",User "Ada" 1815),...]      IORef (1,'x')      <function Main.go, Sum.hs:9>
 *
 * docs/explore.md has the whole notation. ClosureText.h shows what is in memory instead. Both need
 * only a bare heap, and write one line of printable UTF-8. */
#pragma once

#include "heap/names/FieldCursor.h"
#include "report/text/Text.h"

typedef struct ValueStyle {
    unsigned depth;    /* levels of constructors and containers; at most 64 */
    unsigned elements; /* the most of one container; a string may have 4 characters for each */
    size_t bytes;      /* about the most in all, which bounds the time too */
} ValueStyle;

/* About a screenful. */
#define WHOLE_VALUE ((ValueStyle){.depth = 8, .elements = 100, .bytes = 2000})

void textValue(Text *out, Heap *heap, Addr pointer, ValueStyle style);
void textUnboxedField(Text *out, Heap *heap, const ClosureField *field);

/* What a closure or a frame is, without its data: "Just", "THUNK_1_0 in Main.go at Sum.hs:9". */
void textClosureName(Text *out, Heap *heap, const Closure *closure);
