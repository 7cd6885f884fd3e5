#include "Asking.h"

#include "heap/Closure.h"
#include "report/query/Listing.h"

#include <string.h>

enum { COPIES = 3, ARRAYS = 6, ARRAY_BYTES = 200, OBJECTS_ASKED = 6, ROWS = 5 };

static const struct {
    const char *name;
    uint32_t pointers, others;
} KNOWN[] = {
    {"ghc-prim:GHC.Types.:", 2, 0},
    {"ghc-prim:GHC.Types.:", 2, 0},
    {"ghc-prim:GHC.Types.C#", 0, 1},
    {"ghc-prim:GHC.Types.C#", 0, 1},
    {"ghc-prim:GHC.Types.D#", 0, 1},
    {"ghc-prim:GHC.Types.[]", 0, 1},
    {"ghc-prim:GHC.Tuple.(,)", 2, 0},
    {"base:GHC.Base.:|", 2, 0},
    {"base:GHC.STRef.STRef", 1, 0},
    {"base:GHC.ForeignPtr.PlainPtr", 1, 0},
    {"base:Control.Concurrent.Chan.Chan", 2, 0},
    {"base:Control.Concurrent.Chan.ChItem", 2, 0},
    {"ghc-bignum:GHC.Num.Integer.IN", 1, 0},
    {"containers-0.6:Data.Map.Internal.Bin", 4, 1},
    {"containers-0.6:Data.Set.Internal.Bin", 3, 1},
    {"containers-0.6:Data.IntMap.Internal.Bin", 2, 2},
    {"containers-0.6:Data.IntMap.Internal.Tip", 1, 1},
    {"containers-0.6:Data.IntSet.Internal.Tip", 0, 2},
    {"containers-0.6:Data.Sequence.Internal.Deep", 3, 1},
    {"containers-0.6:Data.Sequence.Internal.Node2", 2, 1},
    {"unordered-containers-0.2:Data.HashMap.Internal.Full", 1, 0},
    {"unordered-containers-0.2:Data.HashMap.Internal.Leaf", 2, 1},
    {"vector-0.12:Data.Vector.Vector", 1, 2},
    {"text-1.2:Data.Text.Internal.Text", 1, 2},
    {"text-2.0:Data.Text.Internal.Text", 1, 2},
    {"text-2.0:Data.Text.Internal.Lazy.Chunk", 2, 2},
    {"bytestring-0.11:Data.ByteString.Internal.BS", 1, 2},
};

enum { VALUES = COPIES * COUNT_OF(KNOWN) };

static Addr addArray(Synth *synth, bool ofBytes, uint64_t *seed)
{
    Addr array =
        ofBytes
            ? synthPinned(synth, ARRAY_BYTES)
            : synthClosure(synth,
                           synthInfo(synth, (InfoSpec){.type = CT_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN}),
                           4);
    uint64_t *words = synthAt(synth, array);
    if (ofBytes)
        memset(words + 2, (int)randomBelow(seed, 3) * 0x6c, ARRAY_BYTES);
    else
        words[1] = 2;
    return array;
}

void addLibraryValues(Synth *synth, uint64_t seed)
{
    Addr all[VALUES + ARRAYS];
    for (size_t i = 0; i < VALUES; i++) {
        InfoSpec spec = {CT_CONSTR, KNOWN[i / COPIES].pointers, KNOWN[i / COPIES].others,
                         .name = KNOWN[i / COPIES].name};
        spec.type = spec.pointers == 0 && spec.others == 1 ? CT_CONSTR_0_1 : CT_CONSTR;
        all[i] = synthClosure(synth, synthInfo(synth, spec), 1 + spec.pointers + spec.others);
        synthRoot(synth, ROOT_STABLE_POINTER, all[i]);
    }
    for (size_t i = 0; i < ARRAYS; i++) {
        all[VALUES + i] = addArray(synth, i % 3 != 0, &seed);
        for (size_t word = 2; i % 3 == 0 && word < 4; word++)
            synthAt(synth, all[VALUES + i])[word] = all[randomBelow(&seed, VALUES)];
    }
    for (size_t i = 0; i < VALUES; i++) {
        uint64_t *fields = synthAt(synth, all[i]) + 1, pointers = KNOWN[i / COPIES].pointers;
        for (size_t f = 0; f < pointers; f++) {
            size_t choices[] = {randomBelow(&seed, VALUES), VALUES + randomBelow(&seed, ARRAYS),
                                i - i % COPIES + randomBelow(&seed, COPIES),
                                randomBelow(&seed, 6 * (uint64_t)COPIES)};
            fields[f] = all[choices[randomBelow(&seed, COUNT_OF(choices))]];
        }
        for (size_t f = pointers; f < pointers + KNOWN[i / COPIES].others; f++) {
            uint64_t choices[] = {randomBelow(&seed, 40), randomBelow(&seed, 40), seed,
                                  all[VALUES + randomBelow(&seed, ARRAYS)] + 16};
            fields[f] = choices[randomBelow(&seed, COUNT_OF(choices))];
        }
    }
}

static bool ask(HeapQueries *queries, Query query, Text *out)
{
    Error error = {0};
    query.limit = ROWS;
    json_t *answer = queryAnswer(queries, &query, &error);
    Listing listing = {.columns = 40};
    if (answer)
        listAnswer(&listing, &query, answer);
    for (size_t i = 0; i < listing.lines.count; i++)
        textPut(out, listing.lines.items[i].text);
    listingFree(&listing);
    json_decref(answer);
    return answer != NULL;
}

size_t askEverything(Heap *heap, uint64_t seed)
{
    static const Query WHOLE[] = {{.verb = QUERY_CENSUS},
                                  {.verb = QUERY_SITES},
                                  {.verb = QUERY_LARGEST},
                                  {.verb = QUERY_THREADS},
                                  {.verb = QUERY_WASTE},
                                  {.verb = QUERY_RETAINED},
                                  {QUERY_FIND, .name = "l"},
                                  {QUERY_INSTANCES, .name = "CONSTR"},
                                  {QUERY_HOLDERS, .name = "CONSTR"},
                                  {QUERY_INSTANCES, .name = "CONSTR", .heldBy = "list"},
                                  {QUERY_RETAINED, .name = "ghc-prim:GHC.Types.:\nARR_WORDS"}};
    HeapQueries queries;
    Text out = {0};
    bool sound = queriesOpen(&queries, heap, seed % 2, &(Error){0});
    for (size_t i = 0; sound && i < COUNT_OF(WHOLE); i++)
        sound = ask(&queries, WHOLE[i], &out);
    for (int i = 0; sound && queries.paths.count > 0 && i < OBJECTS_ASKED; i++) {
        Cell cell = queries.paths.cells[randomBelow(&seed, queries.paths.count)];
        for (QueryVerb verb = QUERY_SHOW; sound && verb <= QUERY_PATH; verb++)
            sound = ask(&queries, (Query){verb, .address = heapAddressOf(heap, cell)}, &out);
    }
    for (size_t i = 0; i < out.length; i++)
        sound &= (unsigned char)out.bytes[i] >= ' ' && out.bytes[i] != 0x7f;
    size_t length = sound ? out.length : 0;
    textFree(&out);
    queriesClose(&queries);
    return length;
}
