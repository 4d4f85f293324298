//! The host side of `gather.wgsl`.

use gapweave_shaders::gather::{Bindings, Params};

use crate::{
    gpu::{
        binder::{Binder, BoundPipeline},
        chunk::Chunk,
        dispatch::{DispatchQueue, Grid},
    },
    kernel::View,
};

pub fn bind(binder: &Binder, resident_input: &wgpu::Buffer, result: View) -> BoundPipeline {
    binder.bind(Bindings { resident_input: resident_input.into(), result: result.into() })
}

pub fn dispatch(queue: &mut DispatchQueue, pipeline: &BoundPipeline, chunk: &Chunk, result: View) {
    let grid = Grid::for_elements(chunk.row_count * result.width);
    queue.push(pipeline, grid, chunk, Params { result: result.to_uniform() });
}
