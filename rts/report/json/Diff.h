/* What grew and what shrank between two reports, which may be of different builds. */
#pragma once

#include "report/json/Document.h"
#include "report/json/Fields.h"

/* For checking a saved one. */
extern const Field DIFF_FIELDS[];

/* Compares the peaks of two documents. A new reference, or NULL; docs/explore.md lists its fields.
 *
 * Names match without what differs from build to build or from run to run: a package's version, the
 * move of a module to ghc-internal, CLEAN and DIRTY, and the numbers of threads and stable
 * pointers.
 */
json_t *diffOf(const json_t *before, const json_t *after, Error *error);
