/* Which fields of a record each pointer of its closure can belong to. */
#pragma once

#include "heap/names/RecordSyntax.h"

#include <stdint.h>

enum { MAX_RECORD_POINTERS = 128 };

typedef struct FieldOwners {
    bool canHold[MAX_RECORD_POINTERS][MAX_RECORD_FIELDS];
} FieldOwners;

/* For a closure with that many pointers and other words. If the record cannot be laid out so, no
 * field can hold any pointer. */
void recordOwners(const Record *record, uint32_t pointers, uint32_t words, FieldOwners *owners);
