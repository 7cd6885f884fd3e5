/* Why code has no line, and what would give it one. */
#pragma once

#include "report/json/Document.h"

/* Gives the lines to add for cabal, stack or Nix, if one of them is known to have built the
 * program. */
void adviseOnMissingLine(Text *out, const json_t *document);
