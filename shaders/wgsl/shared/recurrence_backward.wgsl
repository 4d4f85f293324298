// Backpropagates through the steps `begin_step..end_step` of a recurrent layer, and replaces each step's four gates
// with their gradients. One further gradient is carried from step to step. `begin_step` stores it in its row of
// `output_gradient` for the next dispatch.
// The cell's shader declares `get_hidden_gradients`, `accumulate_one`, `load_saved_states` and `backward_step`.
#include chunk
#include recurrence

struct StepGradients {
    gates: mat4x4f,
    carried: vec4f,
}

// The output of a GRU or the memory of an LSTM, before and after a step.
struct SavedStates {
    previous: vec4f,
    current: vec4f,
}

@group(1) @binding(0) var<storage, read> weights: array<f32>;
@group(1) @binding(1) var<storage, read> outputs: array<f32>;
@group(1) @binding(2) var<storage, read_write> gates: array<f32>;
@group(1) @binding(3) var<storage, read_write> output_gradient: array<f32>;
@group(1) @binding(4) var<storage, read> initial_state: array<f32>;

var<workgroup> staged_gradients: array<GateSums, MAX_WORKGROUP_SIZE>;
var<workgroup> partial_sums: array<vec4f, MAX_WORKGROUP_SIZE>;

fn load_output_gradient(sequences: SequenceGroup, t: u32, unit: u32) -> vec4f {
    let i = get_step_indices(uniforms.params.output_gradient, sequences, t, unit);
    return vec4f(output_gradient[i.x], output_gradient[i.y], output_gradient[i.z], output_gradient[i.w]);
}

fn zero_inactive(values: mat4x4f, is_active: vec4<bool>) -> mat4x4f {
    return mat4x4f(
        select(vec4f(), values[0], is_active),
        select(vec4f(), values[1], is_active),
        select(vec4f(), values[2], is_active),
        select(vec4f(), values[3], is_active),
    );
}

// Loads the gradients of h U at `end_step`, which an earlier dispatch wrote.
fn load_next_gradients(sequences: SequenceGroup, unit: u32) -> GateSums {
    if unit >= HIDDEN_SIZE { return GateSums(); }
    let t = uniforms.params.end_step;
    let gate_gradients = load_four_gates(get_step_indices(uniforms.params.gates, sequences, t, unit));
    return get_hidden_gradients(zero_inactive(gate_gradients, has_step(sequences, t)));
}

fn accumulate_four(initial_sum: vec4f, k: u32, weight_index: u32) -> vec4f {
    var sum = accumulate_one(initial_sum, staged_gradients[k], weight_index);
    sum = accumulate_one(sum, staged_gradients[k + 1u], weight_index + PITCH);
    sum = accumulate_one(sum, staged_gradients[k + 2u], weight_index + 2u * PITCH);
    return accumulate_one(sum, staged_gradients[k + 3u], weight_index + 3u * PITCH);
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let params = uniforms.params;
    let sequences = get_sequence_group(workgroup_id.x);
    let first_unit = workgroup_id.y * UNITS_PER_TILE;
    let owns_unit = thread < UNITS_PER_TILE && first_unit + thread < HIDDEN_SIZE;
    let unit = min(first_unit + thread % UNITS_PER_TILE, HIDDEN_SIZE - 1u);

    var next_gradients = GateSums();
    if owns_unit && HIDDEN_SIZE <= UNITS_PER_TILE { next_gradients = load_next_gradients(sequences, unit); }
    var carried_gradient =
        select(vec4f(), load_output_gradient(sequences, params.end_step, unit), has_step(sequences, params.end_step));
    for (var next_step = min(params.end_step, get_max_length(sequences)); next_step > params.begin_step; next_step--) {
        let t = next_step - 1u;
        let gate_indices = get_step_indices(params.gates, sequences, t, unit);
        // These are loaded before the product, which hides their latency.
        var saved_gates = mat4x4f();
        var direct_gradient = vec4f();
        var saved_states = SavedStates();
        if owns_unit {
            saved_gates = load_four_gates(gate_indices);
            direct_gradient = load_output_gradient(sequences, t, unit);
            saved_states = load_saved_states(sequences, t, unit);
        }

        var dh = vec4f();
        for (var first_row = 0u; first_row < HIDDEN_SIZE; first_row += WORKGROUP_SIZE) {
            if HIDDEN_SIZE <= UNITS_PER_TILE {
                staged_gradients[thread] = next_gradients;
            } else {
                workgroupBarrier();
                staged_gradients[thread] = load_next_gradients(sequences, first_row + thread);
            }
            workgroupBarrier();
            let end = min(WORKGROUP_SIZE, HIDDEN_SIZE - first_row);
            for (var k = thread / UNITS_PER_TILE * UNROLLED_ROW_COUNT; k < end; k += SPLIT_COUNT * UNROLLED_ROW_COUNT) {
                let weight_index = params.weights.offset + (first_row + k) * PITCH + unit;
                dh = accumulate_four(dh, k, weight_index);
                dh = accumulate_four(dh, k + 4u, weight_index + 4u * PITCH);
                dh = accumulate_four(dh, k + 8u, weight_index + 8u * PITCH);
                dh = accumulate_four(dh, k + 12u, weight_index + 12u * PITCH);
            }
        }
        if thread >= UNITS_PER_TILE { partial_sums[thread] = dh; }
        workgroupBarrier();
        if owns_unit {
            for (var split = 1u; split < SPLIT_COUNT; split++) { dh += partial_sums[split * UNITS_PER_TILE + thread]; }
            let is_active = has_step(sequences, t);
            let gradients = backward_step(saved_gates, saved_states, dh + direct_gradient, carried_gradient);
            next_gradients = get_hidden_gradients(zero_inactive(gradients.gates, is_active));
            carried_gradient = select(vec4f(), gradients.carried, is_active);
            store_four_gates(gate_indices, is_active, gradients.gates);
        }
    }

    let i = get_step_indices(params.output_gradient, sequences, params.begin_step, unit);
    let is_active = select(vec4<bool>(), has_step(sequences, params.begin_step), owns_unit);
    if is_active.x { output_gradient[i.x] = carried_gradient.x; }
    if is_active.y { output_gradient[i.y] = carried_gradient.y; }
    if is_active.z { output_gradient[i.z] = carried_gradient.z; }
    if is_active.w { output_gradient[i.w] = carried_gradient.w; }
}
