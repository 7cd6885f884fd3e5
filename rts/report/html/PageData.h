/* The part of a document that the web page's script draws, cut down to a given level of detail. */
#pragma once

#include "report/json/Document.h"

/* No list is longer than `detail`, and every string is short and printable. NULL if memory ran
 * out. */
json_t *pageDataOf(const json_t *document, size_t detail);

/* Item `index` of a list that is thinned to at most `limit`. Of each run of items that must become
 * one, that with the most at `key` stays, so that no peak is lost. */
const json_t *pageThinned(const json_t *list, const char *key, size_t index, size_t limit);
