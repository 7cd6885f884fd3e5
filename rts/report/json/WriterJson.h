/* The sites of a recording, from which a finding's writers are drawn. */
#pragma once

#include "diag/leaks/WriteSite.h"
#include "report/json/JsonBuilder.h"

void putWriteSites(Builder *b, json_t *recording, const WriteSites *sites);
/* The sites borrow the document's strings. */
bool readWriteSites(const json_t *recording, WriteSites *sites, Error *error);
