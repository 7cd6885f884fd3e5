#include "diag/query/Subject.h"

Subject querySubject(const Graph *graph, Addr pointer)
{
    Addr address = untagged(pointer);
    Cell cell;
    if (graphEdge(graph, address, &cell))
        return (Subject){address, cell, false};
    const BlockGroup *group = heapGroupAt(graph->heap, address);
    for (Addr at = address; group && at >= group->start; at -= WORD_BYTES) {
        if (!heapCellOf(graph->heap, at, &cell) || !bitIsSet(graph->marks, cell))
            continue;
        Closure node = graphNode(graph, cell);
        if (address < wordAddress(&node, node.size))
            return (Subject){at, cell, true};
        break;
    }
    return (Subject){address, NO_CELL, false};
}
