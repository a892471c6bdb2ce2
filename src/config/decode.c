#include "config/decode.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "base/text.h"

// UTF-16 without its mark shows itself by the zero half of its first letter.
static const char *wide_encoding(const unsigned char *bytes, size_t size) {
    if (size < 2)
        return NULL;
    if ((bytes[0] == 0xFF && bytes[1] == 0xFE) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return (bytes[0] == 0xFE && bytes[1] == 0xFF) || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

// Returns the length, or -1 if the bytes are not in that encoding.
static long convert(const char *encoding, const char *bytes, size_t size, char *text, size_t room) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((long)converter == -1)
        return -1;
    char *in = (char *)bytes;
    char *out = text;
    bool whole = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    return whole ? out - text : -1;
}

static void simplify(char *text) {
    // Python's csv module may end its lines with the first of these on Windows.
    static const char *const SWAPS[][2] = {{"\r\r\n", "\n"}, {"\r\n", "\n"},  {"\r", "\n"},
                                           {"\uFEFF", ""},   {"\u200B", ""},  {"\u00A0", " "},
                                           {"\u202F", " "},  {"\u2212", "-"}, {"\u201C", "\""},
                                           {"\u201D", "\""}, {"\x1A", ""},    {NULL, NULL}};
    char *out = text;
    while (*text) {
        size_t swap = 0;
        bool plain = *text >= ' ' && *text <= '~';
        while (!plain && SWAPS[swap][0] &&
               strncmp(text, SWAPS[swap][0], strlen(SWAPS[swap][0])) != 0)
            swap++;
        if (plain || !SWAPS[swap][0]) {
            *out++ = *text++;
            continue;
        }
        text += strlen(SWAPS[swap][0]);
        if (*SWAPS[swap][1])
            *out++ = *SWAPS[swap][1];
    }
    *out = '\0';
}

char *decode_bytes(const char *bytes, size_t size, const char *path, struct arena *arena) {
    size_t room = 3 * size;
    char *text = arena_array(arena, room + 1, 1);
    if (!text)
        return NULL;
    const char *wide = wide_encoding((const unsigned char *)bytes, size);
    long length = convert(wide ? wide : "UTF-8", bytes, size, text, room);
    if (length < 0 && !wide) // It has all the letters of Latin-1.
        length = convert("WINDOWS-1252", bytes, size, text, room);
    if (length < 0 || memchr(text, '\0', (size_t)length)) {
        (void)refuse(
            arena->error,
            "%s is not a text file. Save it as plain text, in UTF-8. If it is a workbook, save a "
            "sheet as CSV, or read it in Python with pandas.read_excel and pass its columns to "
            "diff1d",
            path);
        return NULL;
    }
    text[length] = '\0';
    simplify(text);
    return text;
}

char *decode_file(const char *path, const char *role, size_t most_bytes, struct arena *arena) {
    char *bytes = arena_array(arena, most_bytes + 1, 1); // Only the pages that are read exist.
    if (!bytes)
        return NULL;
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(bytes, 1, most_bytes + 1, file) : 0;
    char *text = NULL;
    if (!file || ferror(file))
        (void)refuse(arena->error, "cannot read %s %s: %s. Check the path", role, path,
                     strerror(errno));
    else if (size > most_bytes)
        (void)refuse(arena->error, "%s %s is larger than the limit of %s. Check the path", role,
                     path, bytes_text((double)most_bytes).text);
    else
        text = decode_bytes(bytes, size, path, arena);
    if (file)
        fclose(file);
    arena_release(arena, bytes);
    return text;
}

char *next_line(char **text) {
    return *text ? strsep(text, "\n") : NULL;
}

char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text;
}
