// Rooms are tiles in one tall framebuffer, flipped vertically so that glReadPixels returns the top row first.
layout(location = 0) in vec4 vertex;  // x, y, z, brightness
layout(location = 1) in vec3 normal;
layout(std140) uniform Instances { vec4 instance_data[3 * MAX_INSTANCE_COUNT]; };
uniform int first_instance;
uniform float tile_count;

flat out vec4 material;  // RGB colour, pattern code
#if defined(PATTERNS) || defined(PICTURES)
flat out float illumination;
out vec3 model_position;
#endif

// `yaw` is the cosine and sine of the angle about the y axis.
vec3 apply_yaw(vec3 p, vec2 yaw) { return vec3(yaw.x * p.x + yaw.y * p.z, p.y, yaw.x * p.z - yaw.y * p.x); }
vec3 apply_pitch(vec3 p) { return vec3(p.x, cos(PITCH) * p.y - sin(PITCH) * p.z, sin(PITCH) * p.y + cos(PITCH) * p.z); }

void main() {
    int offset = 3 * (first_instance + gl_InstanceID);
    vec3 translation = instance_data[offset].xyz;  // relative to the camera
    float scale = instance_data[offset].w;
    vec2 yaw = instance_data[offset + 1].xy;
    float tile_index = instance_data[offset + 1].z;

    vec3 view_position = apply_pitch(apply_yaw(vertex.xyz * scale, yaw) + translation);
    float w = -view_position.z;
    float y = -FOCAL_LENGTH * view_position.y;
    // Clip at the top and bottom of this room's tile.
    gl_ClipDistance[0] = w + y;
    gl_ClipDistance[1] = w - y;
    float tiled_y = (y + (2.0 * tile_index + 1.0) * w) / tile_count - w;
    gl_Position = vec4(FOCAL_LENGTH * view_position.x, tiled_y, DEPTH_SCALE * w - 0.2, w);
#ifdef ROOM
    material = vec4(mix(1.0, vertex.w, WALL_SHADING) * WALL_COLOUR, 0.0);
#else
    material = instance_data[offset + 2] * vec4(vec3(vertex.w), 1.0);
    // Ambient plus diffuse light, from a direction that is fixed in view space.
    float intensity = 0.66 + 0.36 * dot(apply_pitch(apply_yaw(normal, yaw)), vec3(-0.35, 0.55, 0.76));
#if defined(PATTERNS) || defined(PICTURES)
    illumination = intensity;
    model_position = vertex.xyz;
#else
    material.rgb *= intensity;
#endif
#endif
}
