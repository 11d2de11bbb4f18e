/* A host of the first release, which passes one block through a sink: `host LIBRARY METHOD FOLDER`.
 * The httomo.h beside this file is a copy of that release's header. Never change it. */
#include <assert.h>
#include <dlfcn.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "httomo.h"

/* A copy that ends where readable memory does, so that a plugin which reads beyond it crashes. */
static void *at_end_of_page(const void *value, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return memcpy(pages + page - size, value, size);
}

static httomo_call *call;

static void reply(const httomo_call *given, const void *data, size_t length)
{
    assert(given == call);
    printf("%.*s\n", (int)length, (const char *)data);
}

static int fail(const httomo_call *given, const char *parameter, const char *message)
{
    assert(given == call && !parameter);
    puts(message);
    return 1;
}

static const char *text(const httomo_call *given, const char *name)
{
    assert(given == call && name);
    return "{\"role\": \"sink\", \"projection\": {}, \"folder\": \"marks\"}";
}

int main(int count, char **arguments)
{
    assert(count == 4);
    const httomo_plugin *(*entry)(void) = dlsym(dlopen(arguments[1], RTLD_NOW), "httomo_entry");
    const httomo_plugin *plugin = entry();
    assert(plugin->size >= sizeof *plugin && plugin->abi_version == HTTOMO_ABI_VERSION);
    const httomo_method *method = NULL;
    for (size_t index = 0; index < plugin->method_count; index++)
        if (strstr(plugin->methods[index]->declaration, arguments[2]))
            method = plugin->methods[index];
    assert(method && method->size >= sizeof *method);

    float values[] = {1, 2, 3};
    const float *fields[] = {values, values};
    const double angles[] = {0, 1, 2};
    const httomo_scan scan = {
        .size = sizeof scan, .shape = {3, 1, 1}, .dtype = HTTOMO_FLOAT32, .angles = angles, .angle_count = 3,
        .field_shape = {1, 1}, .pixel_size = NAN, .energy = NAN, .distance = NAN, .middle_row = NAN,
        .spacing = {NAN, 1, 1}, .scale = {NAN, NAN}};
    const httomo_block block = {
        .size = sizeof block, .data = values, .whole = {3, 1, 1}, .dtype = HTTOMO_FLOAT32, .slices = 3, .lines = 1,
        .columns = 1};
    /* The sinks of the tests use no other service, but none may be null. */
    void *unused = (void *)abort;
    const httomo_call filled = {
        .size = sizeof filled, .data = method->data, .parameters = "{\"fails\": false}",
        .scan = at_end_of_page(&scan, sizeof scan), .threads = 1, .folder = arguments[3], .fields = fields,
        .field_count = 2, .input = at_end_of_page(&block, sizeof block), .reply = reply, .fail = fail, .text = text,
        .number = unused, .say = unused, .picture = unused, .curve = unused, .set_fields = unused, .parallel = unused};
    call = at_end_of_page(&filled, sizeof filled);

    const httomo_function functions[] = {method->describe, method->prepare, method->write, method->release};
    for (size_t index = 0; index < sizeof functions / sizeof *functions; index++)
        if (functions[index] && functions[index](call))
            return 1;
    return 0;
}
