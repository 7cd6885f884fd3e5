/* The reader of JSON reports: any bytes give an error, or a document that every renderer takes. */
#include "Rendering.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    json_t *document = documentParse((const char *)data, size, &error);
    REQUIRE(document || error.message[0]);
    if (document)
        renderEverything(document);
    json_decref(document);
    return 0;
}

/* Changing bytes seldom leaves JSON, so most mutations change one value instead. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static json_t *oddValue(unsigned *seed)
{
    static const char *const values[] = {"0",
                                         "1",
                                         "2",
                                         "-1",
                                         "4096",
                                         "4294967296",
                                         "9223372036854775807",
                                         "[]",
                                         "{}",
                                         "[[]]",
                                         "[{}]",
                                         "null",
                                         "true",
                                         "false",
                                         "0.0",
                                         "1e308",
                                         "1e-320",
                                         "\"\"",
                                         "\"growth\"",
                                         "\"stack\"",
                                         "\"threads\"",
                                         "\"lost-blocks\"",
                                         "\"stable-pointers\"",
                                         "\"pinned-fragmentation\"",
                                         "\"blackhole-contention\"",
                                         "\"</script>\\u001b[2J\\n;\\\"%s\\u202e\""};
    return json_loads(values[rand_r(seed) % COUNT_OF(values)], JSON_DECODE_ANY, NULL);
}

static void mutateValue(json_t *value, unsigned *seed)
{
    for (size_t count; (count = json_object_size(value) + json_array_size(value)) > 0;) {
        size_t at = rand_r(seed) % count;
        void *member = json_object_iter(value);
        for (size_t i = 0; member && i < at; i++)
            member = json_object_iter_next(value, member);
        json_t *child = member ? json_object_iter_value(member) : json_array_get(value, at);
        if (json_object_size(child) + json_array_size(child) > 0 && rand_r(seed) % 8 != 0) {
            value = child;
            continue;
        }
        int choice = rand_r(seed) % 5;
        if (member && choice == 0)
            json_object_del(value, json_object_iter_key(member));
        else if (member)
            json_object_iter_set_new(value, member, oddValue(seed));
        else if (choice == 0)
            json_array_remove(value, at);
        else if (choice == 1)
            json_array_append(value, child);
        else
            json_array_set_new(value, at, oddValue(seed));
        return;
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    json_t *document = seed % 4 ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    if (!document)
        return LLVMFuzzerMutate(data, size, room);
    mutateValue(document, &seed);
    size = json_dumpb(document, (char *)data, room, JSON_COMPACT);
    json_decref(document);
    return size < room ? size : room;
}
