//! The host side of `elementwise.wgsl`.

use gapweave_shaders::elementwise::{self as shader, Bindings, Opcode, Params};

use super::{DispatchContext, GpuKernel};
use crate::{
    ElementwiseOp, MIN_SCALE, Result,
    elementwise_op::{GELU_COEFFICIENT, HALF_LN_2PI},
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid, to_optional_uniform},
    },
    kernel::{Direction, Elementwise, View},
};

const _: () = {
    assert!(MIN_SCALE == shader::MIN_SCALE);
    assert!(GELU_COEFFICIENT == shader::GELU_COEFFICIENT);
    assert!(HALF_LN_2PI == shader::HALF_LN_2PI);
};

impl GpuKernel for Elementwise {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let [a, b, c, d] = self.operands;
        Ok(binder.bind(Bindings {
            operand_a: a.into(),
            operand_b: b.into(),
            operand_c: c.into(),
            operand_d: d.into(),
            output_gradient: get_output_gradient(self.direction).into(),
            result: self.target.view.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, step, .. }: &DispatchContext) {
        let [a, b, c, d] = self.operands.map(to_optional_uniform);
        let (direction, operand_index) = match self.direction {
            Direction::Forward => (shader::FORWARD, 0),
            Direction::Backward { operand_index, output_gradient: Some(_) } => (shader::BACKWARD, operand_index),
            Direction::Backward { operand_index, output_gradient: None } => (shader::BACKWARD_IN_PLACE, operand_index),
        };
        let random = step.compute_random_params(self.op, self.random_stream);
        let params = Params {
            a,
            b,
            c,
            d,
            output_gradient: to_optional_uniform(get_output_gradient(self.direction)),
            result: self.target.view.to_uniform(),
            opcode: get_opcode(self.op),
            direction,
            operand_index: operand_index as u32,
            accumulate: self.target.accumulate.into(),
            constant_value: if let ElementwiseOp::Constant(value) = self.op { value } else { 0.0 },
            random_key: random.key,
            dropout_threshold: random.dropout_threshold,
            dropout_scale: random.dropout_scale,
        };
        queue.push(pipeline, Grid::for_elements(chunk.max_active_row_count() * self.target.view.width), chunk, params);
    }
}

fn get_output_gradient(direction: Direction) -> Option<View> {
    match direction {
        Direction::Forward => None,
        Direction::Backward { output_gradient, .. } => output_gradient,
    }
}

fn get_opcode(op: ElementwiseOp) -> Opcode {
    match op {
        ElementwiseOp::Constant(_) => shader::OP_CONSTANT,
        ElementwiseOp::Identity => shader::OP_IDENTITY,
        ElementwiseOp::Relu => shader::OP_RELU,
        ElementwiseOp::Gelu => shader::OP_GELU,
        ElementwiseOp::Sigmoid => shader::OP_SIGMOID,
        ElementwiseOp::Softplus => shader::OP_SOFTPLUS,
        ElementwiseOp::Asinh => shader::OP_ASINH,
        ElementwiseOp::Dropout { .. } => shader::OP_DROPOUT,
        ElementwiseOp::Mul => shader::OP_MUL,
        ElementwiseOp::Glu => shader::OP_GLU,
        ElementwiseOp::Lerp => shader::OP_LERP,
        ElementwiseOp::TanhAverage => shader::OP_TANH_AVERAGE,
        ElementwiseOp::SampleGaussian => shader::OP_SAMPLE_GAUSSIAN,
        ElementwiseOp::SampleBernoulli => shader::OP_SAMPLE_BERNOULLI,
        ElementwiseOp::GaussianNll => shader::OP_GAUSSIAN_NLL,
        ElementwiseOp::BernoulliNll => shader::OP_BERNOULLI_NLL,
        ElementwiseOp::GaussianKl => shader::OP_GAUSSIAN_KL,
        ElementwiseOp::ScoreFunction => shader::OP_SCORE_FUNCTION,
    }
}
