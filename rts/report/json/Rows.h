/* The objects that a report shares with its recording, or with the answer to a query. */
#pragma once

#include "report/Vocabulary.h"
#include "report/json/Fields.h"

extern const Field PLACE_FIELDS[], COST_CENTRE_FIELDS[], CENSUS_FIELDS[], WASTE_FIELDS[];

void putPlace(Builder *b, json_t *object, const Place *place);
void putPlaces(Builder *b, json_t *parent, const char *key, const Place *places, size_t count);
/* The place borrows the strings. */
Place placeIn(const json_t *object);

void putCostCentres(Builder *b, json_t *parent, const CostCentres *centres);
void putCensusRow(Builder *b, json_t *rows, const CensusRow *census);
json_t *putWasteRow(Builder *b, json_t *rows, const WasteRow *waste);
