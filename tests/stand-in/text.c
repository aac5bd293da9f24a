/* Text that grows. Unless it is empty, it ends with a NUL that is not counted. */
#include "stand_in.h"

void append_list(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t spare = text->room - text->count;
    size_t length = (size_t)vsnprintf(spare ? text->items + text->count : NULL, spare, format, arguments);
    if (length >= spare) {
        text->room = 2 * (text->count + length) + 64;
        text->items = realloc(text->items, text->room);
        vsnprintf(text->items + text->count, length + 1, format, again);
    }
    text->count += length;
    va_end(again);
}

void append(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_list(text, format, arguments);
    va_end(arguments);
}

void clear(Text *text) {
    free(text->items);
    *text = (Text){0};
}
