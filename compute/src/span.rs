//! Row ranges, which identify the sequences of a batch.

/// One sequence of a batch: consecutive rows of the engine's resident inputs.
pub type Span = core::range::Range<usize>;

/// Creates the span `start..start + length`.
pub fn create_span(start: usize, length: usize) -> Span {
    Span { start, end: start + length }
}

/// Returns the number of rows in `span`.
pub fn get_length(span: Span) -> usize {
    span.end - span.start
}

/// Returns the number of rows in all `spans`.
pub fn sum_lengths(spans: &[Span]) -> usize {
    spans.iter().copied().map(get_length).sum()
}

/// Creates consecutive spans with these `lengths`, starting at row 0.
pub fn pack_spans(lengths: impl IntoIterator<Item = usize>) -> Vec<Span> {
    let take_rows = |start: &mut usize, length| Some(create_span(std::mem::replace(start, *start + length), length));
    lengths.into_iter().scan(0, take_rows).collect()
}
