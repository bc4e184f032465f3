// material.a is 0 for plain, 1 for stripes, 2 for checks, 3 for spots,
// 4 + layer for a texture and -(4 + layer) for a card.
flat in vec4 material;
out vec4 fragment_colour;

#if !defined(PATTERNS) && !defined(PICTURES)
void main() { fragment_colour = vec4(material.rgb, 1.0); }
#else
flat in float illumination;
in vec3 model_position;
#ifdef PICTURES
uniform sampler2DArray pictures;
#endif

void main() {
    vec3 colour = material.rgb * illumination;
#ifdef PATTERNS
    vec3 cell = 4.0 * model_position + 0.37;
    bool is_stripe = fract(0.6 * (cell.x + cell.y + cell.z)) < 0.45;
    bool is_check = mod(floor(cell.x) + floor(cell.y) + floor(cell.z), 2.0) < 0.5;
    bool is_spot = length(fract(cell + SPOT_SHEAR * cell.yzx) - 0.5) < 0.42;
    if (material.a == 1.0 && is_stripe || material.a == 2.0 && is_check) {
        bool is_dark = max(material.r, max(material.g, material.b)) < DARK_LIMIT;
        colour = is_dark ? mix(colour, vec3(illumination), 0.6) : 0.25 * colour;
    }
    if (material.a == 3.0 && is_spot) {
        // Black on a near-white colour, and otherwise white.
        vec3 spot_colour = vec3(1.0 - step(0.75, min(material.r, min(material.g, material.b))));
        colour = mix(colour, spot_colour, 0.85);
    }
#endif
#ifdef PICTURES
    vec2 uv = vec2(model_position.x + model_position.z + 0.5, 1.0 - model_position.y);
    vec3 texel = texture(pictures, vec3(uv, abs(material.a) - 4.0)).rgb;
    if (material.a < 0.0) {
        colour = texel;
    } else if (material.a > 3.5) {
        colour *= texel;
    }
#endif
    fragment_colour = vec4(colour, 1.0);
}
#endif
