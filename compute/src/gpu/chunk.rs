//! The partition of a batch into chunks of whole sequences, each of which fits in the buffers.

use gapweave_shaders::shared::{
    chunk::{self as shader, Sequence},
    recurrence::SEQUENCES_PER_WORKGROUP,
};

use super::limits::{MAX_WORKGROUPS_PER_AXIS, check_limit};
use crate::{Result, Span, get_length, sum_lengths};

/// The recurrent kernels put a chunk's sequences on one axis of their grid.
const MAX_CHUNK_SEQUENCE_COUNT: usize = SEQUENCES_PER_WORKGROUP as usize * MAX_WORKGROUPS_PER_AXIS;

/// The part of a batch that is in the buffers at one time.
#[derive(Clone, Copy, Default)]
pub struct Chunk {
    pub row_count: usize,
    pub sequence_count: usize,
    /// The index in the batch of the chunk's first sequence.
    pub first_sequence: usize,
    /// The number of the batch's rows in earlier chunks.
    pub first_row: usize,
    /// The length of the longest sequence.
    pub max_length: usize,
    /// Inside a scan, the position in each sequence that kernels process.
    pub scan_position: Option<usize>,
}

impl Chunk {
    /// Returns an upper bound on the number of rows to process: one per sequence inside a scan, and otherwise all.
    pub fn max_active_row_count(&self) -> usize {
        self.scan_position.map_or(self.row_count, |_| self.sequence_count)
    }

    pub fn to_uniforms(self) -> shader::Chunk {
        shader::Chunk {
            row_count: self.row_count as u32,
            sequence_count: self.sequence_count as u32,
            first_sequence: self.first_sequence as u32,
            first_row: self.first_row as u32,
            scan_position: self.scan_position.map_or(shader::NO_SCAN_POSITION, |position| position as u32),
        }
    }
}

pub struct Partition {
    pub chunks: Vec<Chunk>,
    /// The contents of the shaders' `sequence_table`.
    pub sequence_table: Vec<Sequence>,
}

/// Keeps each run of `cluster_size` sequences in one chunk. Fails if a run has more than `max_row_count` rows, which is
/// the limit for a chunk.
pub fn partition_batch(sequences: &[Span], cluster_size: usize, max_row_count: usize) -> Result<Partition> {
    let (mut chunks, mut sequence_table, mut first_row) = (Vec::<Chunk>::new(), vec![], 0);
    for cluster in sequences.chunks(cluster_size) {
        let row_count = sum_lengths(cluster);
        check_limit("sequence length", row_count, max_row_count)?;
        let has_capacity = |chunk: &Chunk| {
            chunk.row_count + row_count <= max_row_count
                && chunk.sequence_count + cluster_size <= MAX_CHUNK_SEQUENCE_COUNT
        };
        let chunk = match chunks.last_mut() {
            Some(chunk) if has_capacity(chunk) => chunk,
            _ => chunks.push_mut(Chunk { first_sequence: sequence_table.len(), first_row, ..Chunk::default() }),
        };
        for &sequence in cluster {
            let (start, length) = (chunk.row_count as u32, get_length(sequence));
            sequence_table.push(Sequence { start, length: length as u32, source_start: sequence.start as u32 });
            chunk.row_count += length;
            chunk.max_length = chunk.max_length.max(length);
        }
        chunk.sequence_count += cluster_size;
        first_row += row_count;
    }
    Ok(Partition { chunks, sequence_table })
}
