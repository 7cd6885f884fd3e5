/* The part of a document that the web page's script draws, cut down to a given level of detail. */
#pragma once

#include "report/json/Document.h"

/* No list is longer than `detail`, and every string is short and printable. NULL if memory ran
 * out. */
json_t *pageDataOf(const json_t *document, size_t detail);
