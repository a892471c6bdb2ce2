#include "config/synonyms.h"

#include "base/text.h"

enum { ANYWHERE = -1, ENDS = IN(LEFT) | IN(RIGHT), MATERIALS = IN(MATERIAL) | IN(LAYER) };

#define FIELD_WORDS "T temp temperature c conc concentration"

// The first row that matches counts.
static const struct synonym {
    int sections;
    const char *words, *advice;
} SYNONYMS[] = {
    {ENDS, "u dirichlet fixed " FIELD_WORDS, "Did you mean 'value'?"},
    {ENDS, "q j heat_flux neumann inflow", "Did you mean 'flux'? It is positive into the body."},
    {ENDS, "gradient slope dudx",
     "Give the 'flux' into the body: the conductivity times the outward gradient."},
    {ENDS, "htc alpha k robin convection transfer_coefficient",
     "Did you mean 'h'? It goes with 'ambient'."},
    {ENDS, "t_inf tinf u_inf c_inf t_amb t_air air", "Did you mean 'ambient'?"},
    {ENDS, "emissivity radiation",
     "Write radiation as a 'flux', such as 0.9 * 5.67e-8 * (300^4 - u^4)."},
    {ENDS, "type kind bc insulated closed",
     "The keys decide the kind of end: 'value', 'flux', or 'h' with 'ambient'. With none it is "
     "closed."},
    {MATERIALS, "c",
     "Did you mean 'capacity', the density times the specific heat? A concentration is called "
     "'u'."},
    {IN(INITIAL), "value initial u0 t0 c0 profile " FIELD_WORDS, "Did you mean 'u'?"},
    {IN(LAYER), "u u0 t0 c0 value " FIELD_WORDS, "Did you mean 'initial'?"},
    {IN(LAYER), "length width size L", "Did you mean 'thickness'?"},
    {IN(STATE), "value u u0 start guess", "Did you mean 'initial'?"},
    {IN(STATE), "algebraic constraint residual",
     "Did you mean 'equation'? It is a formula that is 0 at all times."},
    {MATERIALS, "theta water_content enthalpy isotherm sorption retardation porosity",
     "Write that into 'storage', the amount in a unit of volume."},
    {MATERIALS, "j current mobility migration cross_diffusion",
     "Write that into 'flux', as in 'flux = -D * grad(u) - u * grad(phi)'."},
    {IN(LAYER), "sieverts activity chemical_potential",
     "Give the layer's 'potential', which is continuous across its interfaces. Sieverts' law is "
     "(u / K)^2."},
    {IN(LAYER), "stefan interface phase_boundary moving",
     "Did you mean 'front'? It gives u on both sides of a phase boundary on the layer's left."},
    {ENDS, "velocity speed position moving",
     "To move an end, make grid.length or grid.origin a formula of t or of a state."},
    {ENDS, "solubility henry", "Did you mean 'partition'?"},
    {IN(TIME), "repeat repeats loop", "Did you mean 'cycles'? It counts the rounds of [stages]."},
    {IN(GRID), "L size width thickness radius depth", "Did you mean 'length'?"},
    {IN(GRID), "h spacing step dr dz", "Did you mean 'dx'?"},
    {IN(GRID) | IN(LAYER), "n nodes cells intervals elements",
     "Did you mean 'points'? They are one more than the intervals."},
    {IN(TIME), "n", "Did you mean 'steps'?"},
    {IN(TIME), "step timestep time_step",
     "Did you mean 'dt', the length of a step, or 'steps', their number?"},
    {IN(TIME), "stop t_stop", "Did you mean 'end', a time, or 'until', an event?"},
    {IN(TIME), "T t_end tend t_max tmax t_final final duration total", "Did you mean 'end'?"},
    {IN(TIME), "tol rtol atol", "Did you mean 'tolerance'?"},
    {IN(TIME), "scheme solver", "Did you mean 'method'?"},
    {IN(OUTPUT), "dt", "Did you mean 'interval'?"},
    {MATERIALS, "q heat_source generation reaction sink", "Did you mean 'source'?"},
    {IN(UNITS), "temp temperature c conc concentration", "Did you mean 'u'?"},
    {ANYWHERE, "nx nr nz npoints n_points",
     "Did you mean 'points'? It belongs in [grid] or a layer."},
    {ANYWHERE, "nt nsteps n_steps", "Did you mean 'steps'? It belongs in [time]."},
    {ANYWHERE, "alpha D diffusion diffusion_coefficient thermal_diffusivity",
     "Did you mean 'diffusivity'? It belongs in [material] or a layer."},
    {ANYWHERE, "k lambda thermal_conductivity",
     "Did you mean 'conductivity'? It belongs in [material] or a layer, with 'capacity'."},
    {ANYWHERE, "kappa",
     "Did you mean 'diffusivity' or 'conductivity'? They belong in [material] or a layer."},
    {ANYWHERE, "density rho cp c_p specific_heat heat_capacity rho_cp rhocp",
     "Give 'capacity' in [material] or a layer: the density times the specific heat."},
    {ANYWHERE, "temp temperature concentration",
     "The field is called 'u'. Give its start as 'u' in [initial], and an end's as 'value' in "
     "[left] or [right]."},
    {IN(UNITS), "t", "Did you mean 'time', or for the temperature 'u'?"},
    {0, NULL, NULL},
};

const char *synonym_advice(enum section_kind kind, const char *name) {
    const struct synonym *synonym = SYNONYMS;
    while (synonym->words && !((synonym->sections & 1 << kind) && is_one_of(name, synonym->words)))
        synonym++;
    return synonym->advice;
}
