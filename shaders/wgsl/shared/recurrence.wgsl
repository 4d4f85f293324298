// A workgroup processes four sequences at once, one per vector component, so it uses each loaded weight four times.
// It owns a tile of hidden units. SPLIT_COUNT invocations compute parts of each unit's sum over the previous step, and
// the first of them completes the step. Grid: sequence groups x unit tiles.
//
// With one tile, the state stays in workgroup memory and a dispatch runs many steps. A wider layer has several tiles,
// which cannot synchronise with each other, so the host dispatches it one step at a time.
//
// The sums are unrolled manually, over constant sizes, so that many loads are in flight at once. They may read up to
// UNROLLED_ROW_COUNT rows beyond a matrix; the staged values for those rows are zero.
//
// Each cell's shader declares `GateSums`, a matrix with a column for each gate, and MAX_WORKGROUP_SIZE, the largest
// number of invocations that its workgroup memory allows.

const SEQUENCES_PER_WORKGROUP = 4u;
const UNROLLED_ROW_COUNT = 16u;
const UNIT_ALIGNMENT = 32u;

override HIDDEN_SIZE: u32 = MAX_WORKGROUP_SIZE;
override UNITS_PER_TILE: u32 = MAX_WORKGROUP_SIZE; // It must be a multiple of UNIT_ALIGNMENT.
override SPLIT_COUNT: u32 = MAX_WORKGROUP_SIZE / UNITS_PER_TILE;
override WORKGROUP_SIZE: u32 = UNITS_PER_TILE * SPLIT_COUNT;
override PITCH: u32 = (HIDDEN_SIZE + VECTOR_WIDTH - 1u) / VECTOR_WIDTH * VECTOR_WIDTH;

struct Params {
    gates: View,
    outputs: View,
    initial_state: View,   // The layout is [output | memory], without padding. If it is absent, the state is zero.
    output_gradient: View, // It is absent in the forward pass.
    weights: View,         // Forward, U is [unit][gate] and then the bias row. Backward, U^T is [gate][unit].
    begin_step: u32,
    end_step: u32,
    is_reversed: Flag,     // Step 0 is a sequence's last row.
}

// The sequences of one workgroup.
struct SequenceGroup {
    starts: vec4u,
    lengths: vec4u, // Components beyond the chunk's last sequence have length 0.
}

fn get_sequence_group(group_index: u32) -> SequenceGroup {
    let indices = SEQUENCES_PER_WORKGROUP * group_index + vec4u(0u, 1u, 2u, 3u);
    let clamped = min(indices, vec4u(uniforms.chunk.sequence_count - 1u));
    let a = get_sequence(clamped.x);
    let b = get_sequence(clamped.y);
    let c = get_sequence(clamped.z);
    let d = get_sequence(clamped.w);
    let lengths = vec4u(a.length, b.length, c.length, d.length);
    return SequenceGroup(vec4u(a.start, b.start, c.start, d.start), select(vec4u(), lengths, indices == clamped));
}

fn get_max_length(sequences: SequenceGroup) -> u32 {
    return max(max(sequences.lengths.x, sequences.lengths.y), max(sequences.lengths.z, sequences.lengths.w));
}

// Returns whether each sequence has a step `t`.
fn has_step(sequences: SequenceGroup, t: u32) -> vec4<bool> {
    return vec4u(t) < sequences.lengths;
}

// Returns the buffer index of `column` at step `t` of each sequence. A sequence that has ended gets its first row.
fn get_step_indices(view: View, sequences: SequenceGroup, t: u32, column: u32) -> vec4u {
    let positions = select(vec4u(t), sequences.lengths - 1u - t, is_set(uniforms.params.is_reversed));
    let rows = sequences.starts + select(vec4u(), positions, has_step(sequences, t));
    return rows * view.stride + view.offset + column;
}

fn load_initial_state(sequences: SequenceGroup, column: u32) -> vec4f {
    if !is_present(uniforms.params.initial_state) { return vec4f(); }
    let i = get_step_indices(uniforms.params.initial_state, sequences, 0u, column);
    return vec4f(initial_state[i.x], initial_state[i.y], initial_state[i.z], initial_state[i.w]);
}

fn load_output(sequences: SequenceGroup, t: u32, unit: u32) -> vec4f {
    let i = get_step_indices(uniforms.params.outputs, sequences, t, unit);
    return vec4f(outputs[i.x], outputs[i.y], outputs[i.z], outputs[i.w]);
}

fn load_gate(i: vec4u) -> vec4f {
    return vec4f(gates[i.x], gates[i.y], gates[i.z], gates[i.w]);
}

fn store_gate(i: vec4u, is_active: vec4<bool>, value: vec4f) {
    if is_active.x { gates[i.x] = value.x; }
    if is_active.y { gates[i.y] = value.y; }
    if is_active.z { gates[i.z] = value.z; }
    if is_active.w { gates[i.w] = value.w; }
}

fn load_four_gates(i: vec4u) -> mat4x4f {
    return mat4x4f(load_gate(i), load_gate(i + PITCH), load_gate(i + 2u * PITCH), load_gate(i + 3u * PITCH));
}

fn store_four_gates(i: vec4u, is_active: vec4<bool>, values: mat4x4f) {
    store_gate(i, is_active, values[0]);
    store_gate(i + PITCH, is_active, values[1]);
    store_gate(i + 2u * PITCH, is_active, values[2]);
    store_gate(i + 3u * PITCH, is_active, values[3]);
}

// Both functions clamp their argument, because some drivers return NaN when exp overflows.
fn sigmoid(x: vec4f) -> vec4f {
    return 1.0 / (1.0 + exp(-clamp(x, vec4f(-30.0), vec4f(30.0))));
}

fn clamped_tanh(x: vec4f) -> vec4f {
    return tanh(clamp(x, vec4f(-15.0), vec4f(15.0)));
}
