//! The order of the output rows: the frame's own rows, with the inserted rows between them.

use super::{Grid, Slot, SlotKind};
use crate::data::{frame::Frame, time::TimeValue};
use gapweave_compute::sort;

/// A row of an output table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// The time of the row.
    pub time: TimeValue,
    /// The index of this row in the frame or, for an inserted row, of an adjacent row of the same series.
    pub source: usize,
    /// Whether the row is absent from the frame.
    pub is_inserted: bool,
}

/// A reference to a [`Row`], in a quarter of its size. [`Grid::resolve_row`] expands it.
#[derive(Clone, Copy)]
pub struct RowRef {
    slot: u32,
    source_row: u32,
}

impl RowRef {
    /// Returns the index of the row's slot.
    pub fn get_slot(self) -> usize {
        self.slot as usize
    }
}

impl Grid {
    /// Returns the row that represents the slot with index `slot`.
    pub fn get_row_ref(&self, slot: usize) -> RowRef {
        RowRef { slot: slot as u32, source_row: self.slots[slot].source_row }
    }

    /// Expands `row_ref`. An observed row keeps its time in `frame`, which may differ from its slot's.
    pub fn resolve_row(&self, frame: &Frame, row_ref: RowRef) -> Row {
        let Slot { time: slot_time, kind, .. } = self.slots[row_ref.get_slot()];
        let (source, is_inserted) = (row_ref.source_row as usize, kind != SlotKind::Observed);
        Row { time: if is_inserted { slot_time } else { frame.times[source] }, source, is_inserted }
    }

    /// Expands each of `row_refs`.
    pub fn resolve_rows(&self, frame: &Frame, row_refs: &[RowRef]) -> Vec<Row> {
        row_refs.iter().map(|&row_ref| self.resolve_row(frame, row_ref)).collect()
    }

    /// Lists every output row in the order of `frame`. An inserted row goes between its neighbours in time, even if the
    /// times are descending or the series are interleaved.
    pub fn list_row_refs(&self, frame: &Frame) -> Vec<RowRef> {
        let observed_rows = (0..).zip(&self.slot_indices).map(|(source_row, &slot)| RowRef { slot, source_row });
        let inserted_slots = (0..self.slots.len()).filter(|&slot| self.slots[slot].kind == SlotKind::Inserted);
        let mut row_refs: Vec<_> = observed_rows.chain(inserted_slots.map(|slot| self.get_row_ref(slot))).collect();
        if row_refs.len() == frame.times.len() {
            return row_refs;
        }
        let get_signed_times = |sign: TimeValue| frame.times.iter().map(move |time| sign * time);
        match [1, -1].into_iter().find(|&sign| get_signed_times(sign).is_sorted()) {
            Some(sign) => {
                let are_ties_sorted_by_series = get_signed_times(sign).zip(&frame.series).is_sorted();
                sort::sort_by_key(&mut row_refs, |&row_ref| {
                    let row = self.resolve_row(frame, row_ref);
                    (sign * row.time, frame.series.get(row.source).filter(|_| are_ties_sorted_by_series))
                });
            }
            None => sort::sort_by_key(&mut row_refs, |&row_ref| {
                let row = self.resolve_row(frame, row_ref);
                (row.source, (row.time - frame.times[row.source]).abs())
            }),
        }
        row_refs
    }

    /// Returns a function that creates iterators over the result of [`Self::resolve_rows`]. It stores only the inserted
    /// rows, so it needs a fraction of the memory of that result or of the grid.
    pub fn into_rows<'a>(
        self,
        frame: &'a Frame,
        row_refs: &'a [RowRef],
    ) -> impl Fn() -> Box<dyn Iterator<Item = Row> + 'a> + Sync {
        let inserted_rows: Vec<_> = (row_refs.iter().map(|&row_ref| self.resolve_row(frame, row_ref)).enumerate())
            .filter(|(_, row)| row.is_inserted)
            .collect();
        move || {
            let mut inserted_rows = inserted_rows.clone().into_iter().peekable();
            Box::new(row_refs.iter().enumerate().map(move |(index, row_ref)| {
                let source = row_ref.source_row as usize;
                let observed_row = Row { time: frame.times[source], source, is_inserted: false };
                inserted_rows
                    .next_if(|&(inserted_index, _)| inserted_index == index)
                    .map_or(observed_row, |(_, row)| row)
            }))
        }
    }
}
