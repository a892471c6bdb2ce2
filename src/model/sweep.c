#include "model/sweep.h"

#include <math.h>

// SplitMix64's output function, of Steele, Lea and Flood.
static uint64_t mix(uint64_t bits) {
    bits += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

// Strictly between 0 and 1.
static double fraction(uint64_t bits) {
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

static double draw_unbounded(const struct swept *swept, uint64_t bits) {
    if (swept->spread == SPREAD_UNIFORM)
        return swept->a + (swept->b - swept->a) * fraction(bits);
    double normal = sqrt(-2 * log(fraction(bits))) * cos(2 * M_PI * fraction(mix(bits)));
    return swept->spread == SPREAD_NORMAL ? swept->a + swept->b * normal
                                          : swept->a * exp(swept->b * normal);
}

// Users' scripts repeat their draws from a seed, so this recipe may never change. A value outside
// the bounds is drawn again, which gives the truncated distribution.
static double draw(const struct swept *swept, uint64_t seed, int64_t sample) {
    uint64_t bits = mix(seed);
    for (const char *letter = swept->name; *letter; letter++)
        bits = mix(bits ^ (unsigned char)*letter);
    for (bits = mix(bits ^ mix((uint64_t)sample));; bits = mix(mix(bits))) {
        double value = draw_unbounded(swept, bits);
        if (!(value < swept->low || value > swept->high))
            return value;
    }
}

double share_within_bounds(const struct swept *swept) {
    if (swept->b == 0)
        return swept->low <= swept->a && swept->a <= swept->high;
    bool is_normal = swept->spread == SPREAD_NORMAL;
    double low = is_normal ? swept->low - swept->a : log(fmax(0, swept->low) / swept->a);
    double high = is_normal ? swept->high - swept->a : log(fmax(0, swept->high) / swept->a);
    return (erf(high / swept->b / M_SQRT2) - erf(low / swept->b / M_SQRT2)) / 2;
}

static double on_line(double first, double last, int64_t index, int64_t count) {
    return first + (double)index * ((last - first) / (double)(count - 1));
}

double sweep_value(const struct sweep *sweep, int parameter, int64_t member) {
    const struct swept *swept = &sweep->parameters[parameter];
    if (is_drawn(swept))
        return draw(swept, sweep->seed, member % sweep->samples);
    int64_t index = member / swept->repeats % swept->count;
    if (swept->spread == SPREAD_LIST)
        return swept->values[index];
    if (index == 0 || index == swept->count - 1)
        return index == 0 ? swept->a : swept->b;
    if (swept->spread == SPREAD_LINSPACE)
        return on_line(swept->a, swept->b, index, swept->count);
    return copysign(
        pow(10, on_line(log10(fabs(swept->a)), log10(fabs(swept->b)), index, swept->count)),
        swept->a);
}

void sweep_name_member(const struct sweep *sweep, int64_t member, struct text_buffer *text) {
    if (sweep->members == 0)
        return;
    text_add(text, "\nThis is member %lld, with", (long long)member);
    for (int i = 0; i < sweep->count; i++)
        text_add(text, "%s %s = %s", i ? "," : "", sweep->parameters[i].name,
                 number_text(sweep_value(sweep, i, member)).text);
}

void sweep_blame(const struct sweep *sweep, int64_t member, struct error *error) {
    struct text_buffer text = {0};
    sweep_name_member(sweep, member, &text);
    error_append(error, "%s", text.text);
}
