/* Why code has no line, and what would give it one. */
#pragma once

#include "report/json/Document.h"

/* Never asks for a flag that the document's program was built with. */
void adviseOnMissingLine(Text *out, const json_t *document);
