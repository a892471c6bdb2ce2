#include "base/messenger.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LISTED_SUBJECTS = 12 };

// Takes the text over, unless there is no room for another kind.
static bool gather(struct digest *digest, const char *format, const char *subject, char *text) {
    int kind = 0;
    while (kind < digest->count && digest->kinds[kind].format != format)
        kind++;
    if (kind == KINDS_IN_DIGEST)
        return false;
    if (kind == digest->count) {
        digest->kinds[digest->count].format = format;
        digest->kinds[digest->count].subjects.text[0] = '\0';
        digest->kinds[digest->count].others = 0;
        digest->kinds[digest->count++].first = text;
        return true;
    }
    if (digest->kinds[kind].others++ < LISTED_SUBJECTS)
        text_add(&digest->kinds[kind].subjects, "%s%s", digest->kinds[kind].others > 1 ? ", " : "",
                 subject);
    free(text);
    return true;
}

void tell(const struct messenger *messenger, diff1d_topic topic, const char *format, ...) {
    if (!messenger->handler)
        return;
    const char *conversion = strchr(format, '%');
    bool has_subject = conversion && conversion[1] == 's' && strcmp(format, "%s") != 0;
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const char *subject = has_subject ? va_arg(arguments, const char *) : NULL;
    va_end(arguments);
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0 || (topic == DIFF1D_WARNING && messenger->digest && subject &&
                       gather(messenger->digest, format, subject, text)))
        return;
    messenger->handler(messenger->context, topic, text);
    free(text);
}

struct messenger digest_open(struct digest *digest, const struct messenger *messenger) {
    digest->messenger = messenger;
    digest->count = 0;
    return (struct messenger){messenger->handler, messenger->context, digest};
}

void digest_close(struct digest *digest) {
    for (int kind = 0; kind < digest->count; kind++) {
        struct text_buffer rest = {0};
        int others = digest->kinds[kind].others;
        if (others > 0)
            text_add(&rest, ". There %s %d more of this kind, for %s%s", others > 1 ? "are" : "is",
                     others, digest->kinds[kind].subjects.text,
                     others > LISTED_SUBJECTS ? " and others" : "");
        if (digest->messenger->handler) {
            char *text = NULL;
            if (asprintf(&text, "%s%s", digest->kinds[kind].first, rest.text) >= 0)
                warn(digest->messenger, "%s", text);
            free(text);
        }
        free(digest->kinds[kind].first);
    }
    digest->count = 0;
}
