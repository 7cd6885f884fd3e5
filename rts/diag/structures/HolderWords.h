/* A path as a Haskell programmer would say it: thread 6 -> Env.envSessions -> TVar -> HashMap.
 *
 * A known container is one step. A record's step has the name of its field if that is proven, and
 * else the number of its slot among the pointers, from 1: Env#3. */
#pragma once

#include "diag/Strings.h"
#include "diag/graph/Graph.h"

/* The name of a root as a step: "thread 1", "CAF Main.table", "stable pointer 7". */
const char *describeRoot(const Graph *graph, Strings *strings, const GraphRoot *root);

/* `cells` lead from the root's own closure down. The words are kept in `strings`, and a very long
 * path loses its middle. */
const char *holderWords(const Graph *graph, Strings *strings, const GraphRoot *root,
                        const Cell *cells, size_t count);
