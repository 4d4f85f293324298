//! Processing long sequences in bounded memory: split them into chunks with context rows, process a batch of chunks
//! at a time, and keep only the output of each chunk's core.

use std::ops::Range;

use gapweave_compute::{Span, create_span, get_length, pack_spans};

use super::gather_rows;

/// A row range that is processed as a separate sequence. The rows around its `core` are context.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub rows: Span,
    /// The rows whose output is kept.
    pub core: Span,
}

impl Chunk {
    /// The index range of the core in a table of this chunk's rows, with `width` values in each row.
    pub fn core_range(&self, width: usize) -> Range<usize> {
        (self.core.start - self.rows.start) * width..(self.core.end - self.rows.start) * width
    }
}

/// Splits each sequence into equal cores of at most `max_core_rows`, with up to `context_rows` on both sides.
pub fn split_into_chunks(sequences: &[Span], max_core_rows: usize, context_rows: usize) -> Vec<Chunk> {
    let split_sequence = |&sequence: &Span| {
        let chunk_count = get_length(sequence).div_ceil(max_core_rows);
        let (core_rows, remainder) = (get_length(sequence) / chunk_count, get_length(sequence) % chunk_count);
        (0..chunk_count).map(move |index| {
            let core_start = sequence.start + index * core_rows + index.min(remainder);
            let core = create_span(core_start, core_rows + usize::from(index < remainder));
            let start = core.start.saturating_sub(context_rows).max(sequence.start);
            Chunk { rows: Span { start, end: (core.end + context_rows).min(sequence.end) }, core }
        })
    };
    sequences.iter().flat_map(split_sequence).collect()
}

/// Splits each sequence into equal spans of at most `max_rows`.
pub fn split_spans(sequences: &[Span], max_rows: usize) -> Vec<Span> {
    split_into_chunks(sequences, max_rows, 0).iter().map(|chunk| chunk.core).collect()
}

/// Splits `items` into consecutive groups. The sizes in every group but the last sum to at least `min_group_size`.
pub fn group_by_size<T>(mut items: &[T], min_group_size: usize, get_size: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut groups = vec![];
    while !items.is_empty() {
        let mut group_size = 0;
        let last_index = items.iter().position(|item| {
            group_size += get_size(item);
            group_size >= min_group_size
        });
        groups.extend(items.split_off(..last_index.map_or(items.len(), |index| index + 1)));
    }
    groups
}

/// Chunks that are processed together, with their rows packed contiguously.
pub struct ChunkBatch<'a> {
    pub chunks: &'a [Chunk],
    /// The index of the first of `chunks` in the list that was batched.
    pub first_index: usize,
    /// Each chunk's rows in the source table.
    pub source_spans: Vec<Span>,
    /// Each chunk's rows in a packed table.
    pub packed_spans: Vec<Span>,
}

/// Groups `chunks` into batches of about `row_budget` rows.
pub fn batch_chunks(chunks: &[Chunk], row_budget: usize) -> Vec<ChunkBatch<'_>> {
    pack_groups(group_by_size(chunks, row_budget, |chunk| get_length(chunk.rows)))
}

/// Groups `chunks` into batches whose cores have about `row_budget` rows.
pub fn batch_chunks_by_core(chunks: &[Chunk], row_budget: usize) -> Vec<ChunkBatch<'_>> {
    pack_groups(group_by_size(chunks, row_budget, |chunk| get_length(chunk.core)))
}

fn pack_groups(groups: Vec<&[Chunk]>) -> Vec<ChunkBatch<'_>> {
    let mut next_index = 0;
    let mut batches = vec![];
    for chunks in groups {
        let source_spans: Vec<_> = chunks.iter().map(|chunk| chunk.rows).collect();
        let packed_spans = pack_spans(source_spans.iter().copied().map(get_length));
        batches.push(ChunkBatch { chunks, first_index: next_index, source_spans, packed_spans });
        next_index += chunks.len();
    }
    batches
}

impl ChunkBatch<'_> {
    /// Packs this batch's rows of a source table that has `width` values in each row.
    pub fn gather<T: Copy>(&self, table: &[T], width: usize) -> Vec<T> {
        gather_rows(table, width, &self.source_spans)
    }

    /// Yields each core's rows in the source table, with its index range in a packed table of `width` values a row.
    pub fn iter_core_ranges(&self, width: usize) -> impl Iterator<Item = (Span, Range<usize>)> {
        self.chunks.iter().zip(&self.packed_spans).map(move |(chunk, packed_rows)| {
            let (range, offset) = (chunk.core_range(width), packed_rows.start * width);
            (chunk.core, offset + range.start..offset + range.end)
        })
    }

    /// Yields the index of each core cell in the source table, and its index in a packed table.
    pub fn iter_core_cells(&self, width: usize) -> impl Iterator<Item = (usize, usize)> {
        self.iter_core_ranges(width).flat_map(move |(core, range)| (core.start * width..).zip(range))
    }

    /// Copies the cores of a `packed` table to their rows in `target`. Both have `width` values in each row.
    pub fn copy_cores<T: Copy>(&self, packed: &[T], width: usize, target: &mut [T]) {
        for (core, range) in self.iter_core_ranges(width) {
            target[core.start * width..core.end * width].copy_from_slice(&packed[range]);
        }
    }

    /// The source row after the last core, as a measure of progress.
    pub fn end_row(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.core.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_cover_every_cell_once() {
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..200 {
            let sequences = pack_spans([rng.usize(1..90), rng.usize(1..90)]);
            let (max_core_rows, context_rows) = (rng.usize(1..50), rng.usize(0..20));
            let chunks = split_into_chunks(&sequences, max_core_rows, context_rows);
            for &Chunk { rows, core } in &chunks {
                let sequence = sequences[usize::from(core.start >= sequences[1].start)];
                assert!(get_length(core) <= max_core_rows);
                assert_eq!(core.start - rows.start, context_rows.min(core.start - sequence.start));
                assert_eq!(rows.end - core.end, context_rows.min(sequence.end - core.end));
            }

            let table = Vec::from_iter(0..3 * sequences[1].end);
            let mut visited = vec![];
            for batch in batch_chunks(&chunks, rng.usize(1..100)) {
                let packed = batch.gather(&table, 3);
                assert!(batch.iter_core_cells(3).all(|(source, packed_index)| packed[packed_index] == source));
                visited.extend(batch.iter_core_cells(3).map(|(source, _)| source));
            }
            assert_eq!(visited, table);
        }
    }
}
