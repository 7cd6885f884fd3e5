#pragma once

#include "api/rtscope.h"

#include <jansson.h>

/* Takes over the document. */
RtscopeReport *reportOfDocument(json_t *document, RtscopeError *error);
