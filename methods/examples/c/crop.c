/* Keeps a square of each reconstructed slice, so that the air around a sample is not saved. */
#include <string.h>

#include "httomo.h"

static const char declaration[] =
    "{\"name\": \"crop_slices\", \"modules\": [\"crop\"], \"pattern\": \"sinogram\","
    " \"parameters\": {"
    "  \"description\": \"Keeps a square of each reconstructed slice.\","
    "  \"required\": [\"size\"],"
    "  \"properties\": {"
    "   \"size\": {\"description\": \"The side of the square.\", \"x-unit\": \"pixels\","
    "            \"type\": \"integer\", \"minimum\": 1},"
    "   \"shift\": {\"description\": \"How far its middle is from that of the slice, as [y, x].\","
    "             \"x-unit\": \"pixels\", \"type\": \"array\", \"items\": {\"type\": \"integer\"},"
    "             \"minItems\": 2, \"maxItems\": 2, \"default\": [0, 0]}}}}";

/* Where the square starts along an axis of the volume, which is [y, row, x]. */
static double start(const httomo_call *call, size_t axis)
{
    size_t margin = (call->scan->shape[axis] - (size_t)call->number(call, "size")) / 2;
    return (double)margin + call->number(call, axis == 0 ? "shift/0" : "shift/1");
}

static int describe(httomo_call *call)
{
    const size_t *shape = call->scan->shape;
    double size = call->number(call, "size");
    for (size_t axis = 0; axis < 3; axis += 2) {
        if (size > (double)shape[axis])
            return call->fail(call, "size", "the square is larger than a slice");
        if (start(call, axis) < 0 || start(call, axis) + size > (double)shape[axis])
            return call->fail(call, "shift", "the square reaches beyond the slice");
    }
    return httomo_replyf(call, "{\"role\": \"map\", \"sinogram\": {}, \"shape\": [%zu, %zu, %zu]}", (size_t)size,
                         shape[1], (size_t)size);
}

static int map(httomo_call *call)
{
    const httomo_block *input = call->input, *output = call->output;
    const float *corner = (const float *)input->data + (size_t)start(call, 0) * input->columns + (size_t)start(call, 2);
    float *next = output->data;
    for (size_t slice = 0; slice < output->slices; slice++)
        for (size_t line = 0; line < output->lines; line++, next += output->columns)
            memcpy(next, corner + (slice * input->lines + line) * input->columns, output->columns * sizeof(float));
    return 0;
}

const httomo_plugin *httomo_entry(void)
{
    static const httomo_method method = {
        .size = sizeof method, .declaration = declaration, .describe = describe, .map = map};
    static const httomo_method *const methods[] = {&method};
    static const httomo_plugin plugin = {
        .size = sizeof plugin, .abi_version = HTTOMO_ABI_VERSION, .version = "1.0.0",
        .methods = methods, .method_count = 1};
    return &plugin;
}
