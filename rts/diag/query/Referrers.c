#include "diag/query/Referrers.h"

typedef struct Search {
    const Graph *graph;
    Subject subject;
    uint64_t limit;
    Referrers *found;
    Closure holder;
    bool failed;
} Search;

static void add(Search *search, Referrer referrer)
{
    if (search->found->count++ < search->limit)
        search->failed |= !VECTOR_PUSH(search->found->first, referrer);
}

static void matchFields(void *context, const uint64_t *fields, uint64_t count)
{
    Search *search = context;
    for (const uint64_t *field = fields; field < fields + count; field++) {
        Cell cell;
        if (untagged(*field) == search->subject.address ||
            (graphEdge(search->graph, *field, &cell) && cell == search->subject.cell))
            add(search, (Referrer){NULL, search->holder.address, field - search->holder.words});
    }
}

bool queryReferrers(const Graph *graph, Subject subject, uint64_t limit, Referrers *referrers,
                    Error *error)
{
    *referrers = (Referrers){0};
    Search search = {graph, subject, limit, .found = referrers};
    for (size_t i = 0; subject.cell != NO_CELL && i < graph->roots.count; i++)
        if (graph->roots.items[i].cell == subject.cell)
            add(&search, (Referrer){.root = &graph->roots.items[i]});
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    for (Cell cell; bitNext(&cursor, &cell);) {
        search.holder = graphNode(graph, cell);
        closurePointers(graph->heap, &search.holder, matchFields, NULL, &search);
    }
    return !search.failed || failNoMemory(error);
}
