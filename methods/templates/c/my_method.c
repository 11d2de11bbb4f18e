#include "httomo.h"

/* The `method` and `module_path` of a step, and a JSON Schema of its parameters. */
static const char declaration[] =
    "{\"name\": \"my_method\", \"modules\": [\"my_method\"], \"pattern\": \"sinogram\","
    " \"parameters\": {"
    "  \"description\": \"Subtracts from each detector pixel a part of its mean over all angles.\","
    "  \"properties\": {"
    "   \"weight\": {\"description\": \"How much of the mean is taken away.\","
    "              \"type\": \"number\", \"minimum\": 0, \"maximum\": 1, \"default\": 1}}}}";

/* Both arrays are [angle][column]. */
static void subtract_means(const float *sinogram, float *result, size_t angles, size_t columns, double weight)
{
    for (size_t column = 0; column < columns; column++) {
        double sum = 0;
        for (size_t angle = 0; angle < angles; angle++)
            sum += sinogram[angle * columns + column];
        for (size_t angle = 0; angle < angles; angle++)
            result[angle * columns + column] = (float)(sinogram[angle * columns + column] - weight * sum / angles);
    }
}

/* It turns float32 into float32, needs whole sinograms, and allocates nothing. */
static int describe(httomo_call *call)
{
    return httomo_replyf(call, "{\"role\": \"map\", \"sinogram\": {\"halo\": 0, \"memory\": {\"per_thread\": 0}}}");
}

static void map_slice(void *data, size_t slice)
{
    const httomo_call *call = data;
    size_t angles = call->input->lines, columns = call->input->columns, start = slice * angles * columns;
    subtract_means((const float *)call->input->data + start, (float *)call->output->data + start, angles, columns,
                   call->number(call, "weight"));
}

static int map(httomo_call *call)
{
    call->parallel(call, call->output->slices, map_slice, call);
    return 0;
}

const httomo_plugin *httomo_entry(void)
{
    static const httomo_method method = {
        .size = sizeof method, .declaration = declaration, .describe = describe, .map = map};
    static const httomo_method *const methods[] = {&method};
    static const httomo_plugin plugin = {
        .size = sizeof plugin, .abi_version = HTTOMO_ABI_VERSION, .version = "0.1.0",
        .methods = methods, .method_count = 1};
    return &plugin;
}
