/* Types as the source names them. */
#pragma once

#include "diag/query/HeapQueries.h"

/* For a name in the census, the shortest that no other live type has: "Posting", or else
 * "Data.Map.Internal.Bin", then that with its package and version, and only then with the hash. */
const char *shortTypeName(HeapQueries *queries, const char *censusName);
