//! A float buffer that is aligned to a cache line, so that no aligned vector spans two lines.

use std::ops::{Deref, DerefMut};

const FLOATS_PER_CACHE_LINE: usize = 16;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; FLOATS_PER_CACHE_LINE]);

/// A zero-initialised buffer whose length is rounded up to whole cache lines.
#[derive(Clone, Default)]
pub struct AlignedBuffer(Vec<CacheLine>);

impl AlignedBuffer {
    pub fn zeros(length: usize) -> Self {
        let mut buffer = Self::default();
        buffer.grow_to(length);
        buffer
    }

    /// Appends zeros until the buffer has at least `length` floats.
    pub fn grow_to(&mut self, length: usize) {
        if self.len() < length {
            self.0.resize(length.div_ceil(FLOATS_PER_CACHE_LINE), CacheLine([0.0; FLOATS_PER_CACHE_LINE]));
        }
    }
}

impl Deref for AlignedBuffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for AlignedBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
