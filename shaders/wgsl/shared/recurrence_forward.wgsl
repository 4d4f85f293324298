// Runs the steps `begin_step..end_step` of a recurrent layer. The cell's shader declares GATE_COUNT, `load_weights`,
// `accumulate_one`, `load_input_projections`, `load_previous_memory` and `forward_step`.
#include chunk
#include recurrence

struct State {
    output: vec4f,
    memory: vec4f,
}

@group(1) @binding(0) var<storage, read> weights: array<f32>;
@group(1) @binding(1) var<storage, read> initial_state: array<f32>;
@group(1) @binding(2) var<storage, read_write> gates: array<f32>;
@group(1) @binding(3) var<storage, read_write> outputs: array<f32>;

var<workgroup> staged_outputs: array<vec4f, MAX_WORKGROUP_SIZE>;
var<workgroup> partial_sums: array<GateSums, MAX_WORKGROUP_SIZE>;

// Loads the output before `begin_step`, which comes from an earlier dispatch or from the initial state.
fn load_previous_output(sequences: SequenceGroup, unit: u32) -> vec4f {
    if unit >= HIDDEN_SIZE { return vec4f(); }
    if uniforms.params.begin_step > 0u { return load_output(sequences, uniforms.params.begin_step - 1u, unit); }
    return load_initial_state(sequences, unit);
}

fn accumulate_four(initial_sums: GateSums, k: u32, weight_index: u32) -> GateSums {
    var sums = accumulate_one(initial_sums, staged_outputs[k], weight_index);
    sums = accumulate_one(sums, staged_outputs[k + 1u], weight_index + GATE_COUNT * PITCH);
    sums = accumulate_one(sums, staged_outputs[k + 2u], weight_index + 2u * GATE_COUNT * PITCH);
    return accumulate_one(sums, staged_outputs[k + 3u], weight_index + 3u * GATE_COUNT * PITCH);
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let params = uniforms.params;
    let sequences = get_sequence_group(workgroup_id.x);
    let first_unit = workgroup_id.y * UNITS_PER_TILE;
    let owns_unit = thread < UNITS_PER_TILE && first_unit + thread < HIDDEN_SIZE;
    let unit = min(first_unit + thread % UNITS_PER_TILE, HIDDEN_SIZE - 1u);
    let bias = load_weights(get_index(params.weights, HIDDEN_SIZE, unit));

    var state = State(load_previous_output(sequences, unit), load_previous_memory(sequences, unit));
    for (var t = params.begin_step; t < min(params.end_step, get_max_length(sequences)); t++) {
        let gate_indices = get_step_indices(params.gates, sequences, t, unit);
        // These are loaded before the product, which hides their latency.
        var input_projections = GateSums();
        if owns_unit { input_projections = load_input_projections(gate_indices); }

        var sums = GateSums();
        for (var first_row = 0u; first_row < HIDDEN_SIZE; first_row += WORKGROUP_SIZE) {
            if HIDDEN_SIZE <= UNITS_PER_TILE {
                staged_outputs[thread] = select(vec4f(), state.output, owns_unit);
            } else {
                workgroupBarrier();
                staged_outputs[thread] = load_previous_output(sequences, first_row + thread);
            }
            workgroupBarrier();
            let end = min(WORKGROUP_SIZE, HIDDEN_SIZE - first_row);
            for (var k = thread / UNITS_PER_TILE * UNROLLED_ROW_COUNT; k < end; k += SPLIT_COUNT * UNROLLED_ROW_COUNT) {
                let weight_index = params.weights.offset + (first_row + k) * GATE_COUNT * PITCH + unit;
                sums = accumulate_four(sums, k, weight_index);
                sums = accumulate_four(sums, k + 4u, weight_index + 4u * GATE_COUNT * PITCH);
                sums = accumulate_four(sums, k + 8u, weight_index + 8u * GATE_COUNT * PITCH);
                sums = accumulate_four(sums, k + 12u, weight_index + 12u * GATE_COUNT * PITCH);
            }
        }
        if thread >= UNITS_PER_TILE { partial_sums[thread] = sums; }
        workgroupBarrier();
        if owns_unit {
            for (var split = 1u; split < SPLIT_COUNT; split++) { sums += partial_sums[split * UNITS_PER_TILE + thread]; }
            let is_active = has_step(sequences, t);
            state = forward_step(state, input_projections, sums, bias, gate_indices, is_active);
            let i = get_step_indices(params.outputs, sequences, t, unit);
            if is_active.x { outputs[i.x] = state.output.x; }
            if is_active.y { outputs[i.y] = state.output.y; }
            if is_active.z { outputs[i.z] = state.output.z; }
            if is_active.w { outputs[i.w] = state.output.w; }
        }
    }
}
