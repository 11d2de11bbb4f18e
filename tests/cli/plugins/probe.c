/* A plugin for tests, which uses the parts of the interface that the examples do not. */
#include <string.h>

#include "httomo.h"

#ifndef ABI
#define ABI HTTOMO_ABI_VERSION
#endif
#ifndef NAME
#define NAME "total"
#endif
#ifndef MODULE
#define MODULE "probe"
#endif

/* Each table is followed by a function that no host knows. It is a part of the table only with LONGER_TABLES. */
#define FOLLOWED(type) struct { type table; httomo_function unknown; }
#ifdef LONGER_TABLES
#define SIZE(type) sizeof(FOLLOWED(type))
#else
#define SIZE(type) sizeof(type)
#endif
#ifndef METHOD_SIZE
#define METHOD_SIZE SIZE(httomo_method)
#endif
#ifndef PLUGIN_SIZE
#define PLUGIN_SIZE SIZE(httomo_plugin)
#endif

/* Each method describes itself as its parameter says. */
#define DECLARE(name, more)                                                                                            \
    "{\"name\": \"" name "\", \"modules\": [\"" MODULE "\"], " more                                                    \
    "\"parameters\": {\"properties\": {\"as\": {\"type\": \"string\"}}}}"

static int describe(httomo_call *call)
{
#ifdef NEEDS_CLOSE
    if (!HTTOMO_HOST_CALLS(call, close))
        return call->fail(call, NULL, "the host is too old");
#endif
    return httomo_replyf(call, "%s", call->text(call, "as"));
}

static int partial(httomo_call *call)
{
    double sum = 0;
    for (size_t index = 0; index < call->input->lines * call->input->columns; index++)
        sum += ((const uint16_t *)call->input->data)[index];
    call->reply(call, &sum, sizeof sum);
    return 0;
}

static int finish(httomo_call *call)
{
    double total = 0, sum;
    for (size_t index = 0; index < call->partial_count; index++, total += sum)
        memcpy(&sum, call->partials[index].data, sizeof sum);
    char line[60];
    snprintf(line, sizeof line, "The total is %.0f.", total);
    call->say(call, HTTOMO_INFO, line);
    const float corner[] = {1, 2, 3, 4, 5, 6};
    return call->picture(call, "corner", corner, 2, 3) || httomo_replyf(call, "{\"total\": %.0f}", total);
}

static int write_block(httomo_call *call)
{
    for (size_t slice = 0; slice < call->input->slices; slice++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%zu", call->folder, call->input->first + slice);
        FILE *file = fopen(path, "w");
        if (!file || fclose(file))
            return call->fail(call, NULL, "cannot write");
    }
    return 0;
}

static int give_up(httomo_call *call)
{
#ifdef UNRESOLVED
    extern int nowhere_defined(void);
    nowhere_defined();
#endif
    return call->input->first == 0 ? 0 : 7;
}

static int unknown(httomo_call *call)
{
    return call->fail(call, NULL, "the host called a function beyond those that it knows");
}

#ifdef FAILING_CLOSE
static int close_files(httomo_call *call)
{
    return call->fail(call, NULL, "the index does not fit");
}
#endif

#ifdef ASSEMBLES
/* Turns the rows upside down, if it has said that it needs them. */
static int assemble(httomo_call *call)
{
    const httomo_block *block = call->output;
    const size_t length = block->lines * block->columns * sizeof(float);
    for (size_t slice = 0; slice < block->slices; slice++) {
        const size_t mirrored = call->scan->shape[1] - 1 - (block->first + slice);
        if (call->read_input(call, mirrored, 1, 0, block->lines, (char *)block->data + slice * length, length))
            return 1;
    }
    return 0;
}
#endif

#ifdef NO_ENTRY
#define httomo_entry another_name
#endif

const httomo_plugin *httomo_entry(void)
{
    static const FOLLOWED(httomo_method) measure = {
        {.size = METHOD_SIZE, .declaration = DECLARE(NAME, "\"side_outputs\": [\"total\"], "),
         .describe = describe, .partial = partial, .finish = finish},
        unknown};
    static const FOLLOWED(httomo_method) other = {
        {.size = METHOD_SIZE, .declaration = DECLARE("other", ""),
#ifdef FAILING_CLOSE
         .close = close_files,
#endif
#ifdef ASSEMBLES
         .assemble = assemble,
#endif
         .describe = describe, .write = write_block, .map = give_up},
        unknown};
    static const httomo_method *const methods[] = {&measure.table, &other.table};
    static const FOLLOWED(httomo_plugin) plugin = {
        {.size = PLUGIN_SIZE, .abi_version = ABI, .methods = methods, .method_count = 2}, unknown};
    return &plugin.table;
}
