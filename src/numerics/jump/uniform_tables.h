// Makes the tables of uniform.h: first uniform_factor() for each pole, and then uniform_weigh() for
// each point of a segment.
#pragma once

#include "numerics/jump/ends.h"
#include "numerics/jump/uniform.h"

// Each inner point has this ground, and each interval this link. Returns the sum of the inner
// points' responses.
PORTABLE scalar uniform_chain_factor(struct uniform_chain *chain, scalar ground, scalar link,
                                     scalar pole_mass, int pole) {
    scalar behind = link;
    for (int i = 1; i < SEGMENT; i++) {
        scalar own = plus(behind, ground);
        scalar over = inverse(plus(own, link));
        poles_put(&chain->from_load[i], pole, times(pole_mass, over));
        poles_put(&chain->from_neighbour[i], pole, times(link, over));
        behind = times(times(link, over), own);
    }
    scalar response = scalar_of(1);
    scalar sum = scalar_of(0);
    poles_put(&chain->response[0], pole, response);
    poles_put(&chain->response[SEGMENT], pole, sum);
    for (int i = 1; i < SEGMENT; i++) {
        response = times(response, poles_get(&chain->from_neighbour[SEGMENT - i], pole));
        poles_put(&chain->response[i], pole, response);
        sum = plus(sum, response);
    }
    return sum;
}

PORTABLE void uniform_factor(const struct jump *jump, const struct stencil *stencil,
                             struct uniform_tables *tables, int pole) {
    scalar pole_mass = scaled(pole_at(jump, pole), 1 / stencil->dt_over_mass);
    scalar link = scalar_of(jump->scale);
    scalar from_segment =
        times(pole_mass, uniform_chain_factor(&tables->points, pole_mass, link, pole_mass, pole));
    scalar ground = scaled_plus(from_segment, 2, pole_mass);
    link = times(link, poles_get(&tables->points.response[SEGMENT - 1], pole));
    scalar from_tile =
        times_plus(ground, uniform_chain_factor(&tables->segments, ground, link, pole_mass, pole),
                   from_segment);

    poles_put(&tables->pole_mass, pole, pole_mass);
    poles_put(&tables->link, pole,
              times(link, poles_get(&tables->segments.response[SEGMENT - 1], pole)));
    poles_put(&tables->ground[LEFT], pole, plus(from_tile, pole_mass));
    poles_put(&tables->ground[RIGHT], pole, from_tile);
}

// By symmetry, the weights in a point's new w follow from the y that a load at that point causes.
PORTABLE void uniform_weigh(const struct jump *jump, struct uniform_tables *tables, int point) {
    struct for_poles y[SEGMENT + 1];
    double sums[SEGMENT] = {0};
    for (int pole = 0; pole < POLES; pole++) {
        scalar weight = weight_at(jump, pole);
        for (int i = 0; i <= SEGMENT; i++)
            poles_put(&y[i], pole, scalar_of(i > 0 && i == point));
        uniform_solve(&tables->points, y, pole);
        for (int i = 0; i < SEGMENT; i++)
            sums[i] += weighted(weight, poles_get(&y[i], pole));
        for (int side = LEFT; side <= RIGHT; side++) {
            int distance = side == LEFT ? point : SEGMENT - point;
            scalar part = times(weight, poles_get(&tables->points.response[distance], pole));
            tables->weights[FROM_LEFT_Y + side][pole][point] = part.re;
            tables->weights[FROM_LEFT_Y + side][POLES + pole][point] = -part.im;
        }
    }
    for (int i = 0; i < SEGMENT; i++)
        tables->weights[FROM_W][i][point] = sums[i];
}
