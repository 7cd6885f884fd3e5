/* The names of a record's fields. No build records them, so they come from the source or from
 * selectors. */
#pragma once

#include "heap/Heap.h"

/* The field that holds one of a constructor's pointers, counted from 0: "stByUser". Several
 * pointers have one name if their field was unpacked. NULL unless the record's declaration or a
 * selector's code proves the answer against the closure's layout. NULL too for any other closure,
 * and if memory ran out, which the next placeOf reports. The name lives as long as the Target.
 * Results are cached. */
const char *fieldName(Heap *heap, const Info *constructor, uint32_t pointerIndex);

/* Where a constructor's fields lie, in the order of its declaration; NULL unless that proves it.
 * Each part has a line, such as "f12+4 height": its FieldRep, its offset and size, and any name.
 * FieldCursor.h reads them. */
const char *declaredFields(Heap *heap, const Info *constructor);
