#include "base/messenger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void tell(const struct messenger *messenger, diff1d_topic topic, const char *format, ...) {
    if (!messenger->handler)
        return;
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    messenger->handler(messenger->context, topic, text);
    free(text);
}
