/* The collector's copying and scanning, for GC.c alone.
 *
 * Evacuate: move an object out of from-space and redirect the pointer to it. From-space is every
 * block without BF_EVACUATED. Large objects change lists and static ones are marked; neither moves.
 * Scavenge: evacuate what an object points to. */
#pragma once

#include "Storage.h"

/* The generations that are being collected must have been emptied. Their large objects are given
 * here, and those that remain on these lists in the end are dead. */
void startEvacuation(bool major, bdescr **condemned_large_objects);
void evacuate(StgClosure **pointer);
/* Scavenges the entries of a remembered set. Those that still belong there are recorded again. */
void scavengeMutList(const bdescr *list);
/* Scavenges until nothing is left, and returns the words that were copied. */
StgWord finishEvacuation(void);
