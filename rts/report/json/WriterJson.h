/* The writers of a finding, and the sites of a recording that they are drawn from. */
#pragma once

#include "diag/leaks/WriteSite.h"
#include "report/json/JsonBuilder.h"

void putWriters(Builder *b, json_t *finding, const char *key, const Writers *writers);
void putWriteSites(Builder *b, json_t *recording, const WriteSites *sites);
/* The sites borrow the document's strings. */
bool readWriteSites(const json_t *recording, WriteSites *sites, Error *error);
