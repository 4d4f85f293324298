// One AdamW step. The host includes the bias corrections in `step_size` and `epsilon`.
//   g = loss_scale * gradient + l2_penalty * value
//   m = beta1 m + (1 - beta1) g    v = beta2 v + (1 - beta2) g^2
//   value = decay_factor * value - step_size * m / (sqrt(v) + epsilon)

struct AdamCoefficients {
    step_size: f32,
    epsilon: f32,
    decay_factor: f32,
    l2_penalty: f32,
    loss_scale: f32,
    beta1: f32,
    beta2: f32,
    is_first_step: Flag, // The stored moments belong to an earlier run, and count as zero.
}

@group(1) @binding(0) var<storage, read> gradients: array<f32>;
@group(1) @binding(1) var<storage, read_write> values: array<f32>;
@group(1) @binding(2) var<storage, read_write> first_moments: array<f32>;
@group(1) @binding(3) var<storage, read_write> second_moments: array<f32>;

// Updates `values[index]` and returns it.
fn apply_adam_step(index: u32, gradient: f32, step_multiplier: f32) -> f32 {
    let adam = uniforms.params.adam;
    var moments = vec2f();
    if !is_set(adam.is_first_step) { moments = vec2f(first_moments[index], second_moments[index]); }
    let g = adam.loss_scale * gradient + adam.l2_penalty * values[index];
    moments = mix(vec2f(g, g * g), moments, vec2f(adam.beta1, adam.beta2));
    first_moments[index] = moments.x;
    second_moments[index] = moments.y;
    let update = step_multiplier * adam.step_size * moments.x / (sqrt(moments.y) + adam.epsilon);
    values[index] = adam.decay_factor * values[index] - update;
    return values[index];
}
