// Forward, result (+)= op(a, b, c, d). Backward, result (+)= the output's gradient times op's partial derivative with
// respect to one operand. `compute/src/elementwise_op.rs` defines each op.
#include chunk
#include random

alias Opcode = u32;
const OP_CONSTANT: Opcode = 0u;
const OP_IDENTITY: Opcode = 1u;
const OP_RELU: Opcode = 2u;
const OP_GELU: Opcode = 3u;
const OP_SIGMOID: Opcode = 4u;
const OP_SOFTPLUS: Opcode = 5u;
const OP_ASINH: Opcode = 6u;
const OP_DROPOUT: Opcode = 7u;
const OP_MUL: Opcode = 8u;
const OP_LERP: Opcode = 9u;
const OP_TANH_AVERAGE: Opcode = 10u;
const OP_SAMPLE_GAUSSIAN: Opcode = 11u;
const OP_SAMPLE_BERNOULLI: Opcode = 12u;
const OP_GAUSSIAN_NLL: Opcode = 13u;
const OP_BERNOULLI_NLL: Opcode = 14u;
const OP_GAUSSIAN_KL: Opcode = 15u;
const OP_SCORE_FUNCTION: Opcode = 16u;
const OP_GLU: Opcode = 17u;

alias Direction = u32;
const FORWARD: Direction = 0u;
const BACKWARD: Direction = 1u;
const BACKWARD_IN_PLACE: Direction = 2u; // `result` holds the output's gradient on entry.

const MIN_SCALE: f32 = 1e-3;
const GELU_COEFFICIENT: f32 = 1.702;
const HALF_LN_2PI: f32 = 0.9189385;
const PI = 3.14159265;

struct Params {
    a: View, // An absent operand counts as 1.
    b: View,
    c: View,
    d: View,
    output_gradient: View, // Only BACKWARD reads it.
    result: View,
    opcode: Opcode,
    direction: Direction,
    operand_index: u32, // The operand whose gradient the backward pass computes.
    accumulate: Flag,
    constant_value: f32,
    random_key: u32,        // It selects the random stream of this step and this op.
    dropout_threshold: u32, // An element is dropped if its hash is below this,
    dropout_scale: f32,     // and is otherwise multiplied by this.
}

@group(1) @binding(0) var<storage, read> operand_a: array<f32>;
@group(1) @binding(1) var<storage, read> operand_b: array<f32>;
@group(1) @binding(2) var<storage, read> operand_c: array<f32>;
@group(1) @binding(3) var<storage, read> operand_d: array<f32>;
@group(1) @binding(4) var<storage, read> output_gradient: array<f32>;
@group(1) @binding(5) var<storage, read_write> result: array<f32>;

struct Evaluation {
    value: f32,
    derivatives: vec4f, // The partial derivatives with respect to a, b, c and d.
}

fn make_unary(value: f32, derivative: f32) -> Evaluation {
    return Evaluation(value, vec4f(derivative, 0.0, 0.0, 0.0));
}

// The clamps in `sigmoid` and `softplus` keep exp finite.
fn sigmoid(x: f32) -> f32 {
    return 1.0 / (1.0 + exp(-clamp(x, -60.0, 60.0)));
}

// WGSL allows log an error of 5e-7 near 1, which is far below MIN_SCALE.
fn softplus(x: f32) -> f32 {
    return max(x, 0.0) + log(1.0 + exp(-min(abs(x), 60.0)));
}

fn is_dropped(counter: u32) -> bool {
    return hash_counter(uniforms.params.random_key, counter) < uniforms.params.dropout_threshold;
}

// `counter` is the element's index in the whole batch.
fn evaluate_op(a: f32, b: f32, c: f32, d: f32, counter: u32) -> Evaluation {
    let key = uniforms.params.random_key;
    switch uniforms.params.opcode {
        case OP_IDENTITY: { return make_unary(a, 1.0); }
        case OP_RELU: { return make_unary(max(a, 0.0), f32(a > 0.0)); }
        case OP_GELU: {
            let s = sigmoid(GELU_COEFFICIENT * a);
            return make_unary(a * s, s + GELU_COEFFICIENT * a * (s - s * s));
        }
        case OP_SIGMOID: {
            let s = sigmoid(a);
            return make_unary(s, s - s * s);
        }
        case OP_SOFTPLUS: { return make_unary(softplus(a) + MIN_SCALE, sigmoid(a)); }
        case OP_ASINH: { return make_unary(sign(a) * log(abs(a) + sqrt(a * a + 1.0)), inverseSqrt(a * a + 1.0)); }
        case OP_DROPOUT: {
            if is_dropped(counter) { return Evaluation(); }
            return make_unary(a * uniforms.params.dropout_scale, uniforms.params.dropout_scale);
        }
        case OP_MUL: { return Evaluation(a * b, vec4f(b, a, 0.0, 0.0)); }
        case OP_GLU: {
            let s = sigmoid(b);
            return Evaluation(a * s, vec4f(s, a * (s - s * s), 0.0, 0.0));
        }
        case OP_LERP: { return Evaluation(c * b + (1.0 - c) * a, vec4f(1.0 - c, c, b - a, 0.0)); }
        case OP_TANH_AVERAGE: {
            let t = tanh(clamp(a, -15.0, 15.0));
            return Evaluation(0.5 * (t + b), vec4f(0.5 * (1.0 - t * t), 0.5, 0.0, 0.0));
        }
        case OP_SAMPLE_GAUSSIAN: {
            // This is the Box-Muller transform.
            let radius = sqrt(max(-2.0 * log(sample_uniform(key, counter)), 0.0));
            let noise = radius * sin((sample_uniform(~key, counter) - 0.5) * PI);
            return Evaluation(a + b * noise, vec4f(1.0, noise, 0.0, 0.0));
        }
        case OP_SAMPLE_BERNOULLI: { return Evaluation(f32(sample_uniform(key, counter) < sigmoid(a)), vec4f()); }
        case OP_GAUSSIAN_NLL: {
            let z = (c - a) / b;
            return Evaluation(d * (0.5 * z * z + HALF_LN_2PI + log(b)), d / b * vec4f(-z, 1.0 - z * z, z, 0.0));
        }
        case OP_BERNOULLI_NLL: { return make_unary(c * (softplus(a) - a * b), c * (sigmoid(a) - b)); }
        case OP_GAUSSIAN_KL: {
            let z = (a - c) / d;
            let ratio = b / d;
            let square_sum = z * z + ratio * ratio;
            let derivatives = vec4f(z / d, ratio / d - 1.0 / b, -z / d, (1.0 - square_sum) / d);
            return Evaluation(0.5 * (square_sum - 1.0) - log(ratio), derivatives);
        }
        case OP_SCORE_FUNCTION: { return Evaluation(-a, vec4f(c - b, 0.0, c - b, 0.0)); }
        case OP_CONSTANT, default: { return Evaluation(uniforms.params.constant_value, vec4f()); }
    }
}

@compute @workgroup_size(ELEMENT_WORKGROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) grid: vec3u) {
    let params = uniforms.params;
    let index = get_element_index(id, grid) / params.result.width;
    let column = get_element_index(id, grid) % params.result.width;
    if !has_active_row(index) { return; }
    let row = get_active_row(index);

    var operands = vec4f(1.0);
    if is_present(params.a) { operands.x = operand_a[get_index(params.a, row, column)]; }
    if is_present(params.b) { operands.y = operand_b[get_index(params.b, row, column)]; }
    if is_present(params.c) { operands.z = operand_c[get_index(params.c, row, column)]; }
    if is_present(params.d) { operands.w = operand_d[get_index(params.d, row, column)]; }
    let counter = (uniforms.chunk.first_row + row) * params.result.width + column;
    let evaluation = evaluate_op(operands.x, operands.y, operands.z, operands.w, counter);

    let result_index = get_index(params.result, row, column);
    let derivative = evaluation.derivatives[params.operand_index];
    var value = 0.0;
    switch params.direction {
        case BACKWARD: { value = derivative * output_gradient[get_index(params.output_gradient, row, column)]; }
        case BACKWARD_IN_PLACE: { value = derivative * result[result_index]; }
        case FORWARD, default: { value = evaluation.value; }
    }
    if is_set(params.accumulate) { value += result[result_index]; }
    result[result_index] = value;
}
