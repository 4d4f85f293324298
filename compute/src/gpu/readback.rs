//! Output rows that stay on the device until the host reads all of them.

use super::context::Gpu;
use crate::{Result, kernel::View};

const MIN_PAGE_BYTES: usize = 4 << 20;

/// A list of staging buffers, which are reused after each read.
#[derive(Default)]
pub struct Readback {
    pages: Vec<Page>,
    current_page: usize,
}

struct Page {
    buffer: wgpu::Buffer,
    used_bytes: usize,
}

impl Readback {
    /// Encodes a copy of the first `byte_count` bytes of `source`.
    pub fn append(&mut self, gpu: &Gpu, encoder: &mut wgpu::CommandEncoder, source: &wgpu::Buffer, byte_count: usize) {
        let is_too_full = |page: &Page| (page.used_bytes + byte_count) as u64 > page.buffer.size();
        while self.pages.get(self.current_page).is_some_and(is_too_full) {
            self.current_page += 1;
        }
        if self.current_page == self.pages.len() {
            self.pages.push(Page { buffer: gpu.create_staging(byte_count.max(MIN_PAGE_BYTES)), used_bytes: 0 });
        }
        let page = &mut self.pages[self.current_page];
        encoder.copy_buffer_to_buffer(source, 0, &page.buffer, page.used_bytes as u64, byte_count as u64);
        page.used_bytes += byte_count;
    }

    /// Returns the appended rows, which have the layout `view`, without their padding.
    pub async fn take_rows(&mut self, gpu: &Gpu, view: View) -> Result<Vec<f32>> {
        let mut output = vec![];
        for page in self.pages.iter_mut().filter(|page| page.used_bytes > 0) {
            let padded = gpu.read_staging(&page.buffer, std::mem::take(&mut page.used_bytes)).await?;
            output.extend(padded.chunks_exact(view.stride).flat_map(|row| &row[..view.width]));
        }
        self.current_page = 0;
        Ok(output)
    }
}
