//! Cholesky factorisation of symmetric matrices whose bandwidth varies by row (skyline storage).

use crate::math::dot;
use gapweave_compute::run_vectorized;

/// The minimum of a squared pivot, as a fraction of the matrix's diagonal entry.
const MIN_RELATIVE_PIVOT: f64 = 1e-14;
/// A row is factorised in blocks of this many columns.
const COLUMN_BLOCK_SIZE: usize = 4;

/// The lower triangular factor `L` of a matrix `A = L L^T`, built one row at a time.
#[derive(Default)]
pub struct BandedCholesky {
    /// The band of each row, concatenated. Each row's last entry is the reciprocal of its diagonal entry.
    entries: Vec<f64>,
    /// The exclusive end index of each row in `entries`.
    row_ends: Vec<usize>,
}

/// One row of the factor.
struct FactorRow<'a> {
    /// The entries from the first non-zero column up to, but excluding, the diagonal.
    off_diagonal: &'a [f64],
    diagonal_reciprocal: f64,
}

impl BandedCholesky {
    /// Factorises the next row of `A`. `row` runs from the first non-zero column to the diagonal, inclusive.
    pub fn push_row(&mut self, row: impl IntoIterator<Item = f64>) {
        let row_start = self.entries.len();
        self.entries.extend(row);
        run_vectorized(
            #[inline(always)]
            || self.factorize_row(row_start),
        );
    }

    #[inline(always)]
    fn factorize_row(&mut self, row_start: usize) {
        let (factored_entries, row) = self.entries.split_at_mut(row_start);
        let (diagonal, row) = row.split_last_mut().expect("`row` must include the diagonal entry");
        let first_column = self.row_ends.len() - row.len();
        for start in (0..row.len()).step_by(COLUMN_BLOCK_SIZE) {
            let (solved, block) = row.split_at_mut(start);
            let get_pivot_row = |index: usize| get_row(factored_entries, &self.row_ends, first_column + start + index);
            let block_size = block.len().min(COLUMN_BLOCK_SIZE);
            // The terms of the earlier blocks do not depend on each other, so the CPU overlaps their dot products.
            for (index, entry) in block[..block_size].iter_mut().enumerate() {
                let pivot_row = get_pivot_row(index).off_diagonal;
                *entry -= dot_suffixes(solved, &pivot_row[..pivot_row.len().saturating_sub(index)]);
            }
            for index in 0..block_size {
                let FactorRow { off_diagonal, diagonal_reciprocal } = get_pivot_row(index);
                let pairs = block[..index].iter().rev().zip(off_diagonal.iter().rev());
                block[index] = pairs.fold(block[index], |entry, (a, b)| entry - a * b) * diagonal_reciprocal;
            }
        }
        // Any positive pivot gives a valid preconditioner, so a pivot that rounding made non-positive is clamped.
        *diagonal = (*diagonal - dot(row, row)).max(MIN_RELATIVE_PIVOT * *diagonal).sqrt().recip();
        self.row_ends.push(self.entries.len());
    }

    /// Solves `L L^T x = b` in place: `x` holds `b` on entry.
    pub fn solve(&self, x: &mut [f64]) {
        for i in 0..x.len() {
            let FactorRow { off_diagonal, diagonal_reciprocal } = get_row(&self.entries, &self.row_ends, i);
            x[i] = (x[i] - dot(off_diagonal, &x[i - off_diagonal.len()..i])) * diagonal_reciprocal;
        }
        self.solve_transposed(x);
    }

    /// Returns the log-determinant of `L`, which is half that of `A`.
    pub fn log_determinant(&self) -> f64 {
        self.row_ends.iter().map(|&row_end| -self.entries[row_end - 1].ln()).sum()
    }

    /// Solves `L^T x = b` in place: `x` holds `b` on entry.
    pub fn solve_transposed(&self, x: &mut [f64]) {
        for i in (0..x.len()).rev() {
            let FactorRow { off_diagonal, diagonal_reciprocal } = get_row(&self.entries, &self.row_ends, i);
            let value = x[i] * diagonal_reciprocal;
            x[i] = value;
            x[i - off_diagonal.len()..i].iter_mut().zip(off_diagonal).for_each(|(x, entry)| *x -= entry * value);
        }
    }

    /// Computes the diagonal of `A^-1` by Takahashi's recurrence.
    ///
    /// The recurrence runs backwards from the last column. An entry of the inverse within the band depends only on
    /// later entries within the band, so the inverse overwrites the factor.
    pub fn into_inverse_diagonal(mut self) -> Vec<f64> {
        run_vectorized(
            #[inline(always)]
            || self.invert_band(),
        )
    }

    #[inline(always)]
    fn invert_band(&mut self) -> Vec<f64> {
        let size = self.row_ends.len();
        let mut inverse_diagonal = vec![0.0; size];
        let (mut scaled_column, mut product) = (vec![], vec![]);
        for j in (0..size).rev() {
            let diagonal_reciprocal = self.entries[self.row_ends[j] - 1];
            // This is the index in `entries` of row `k`, column `j`.
            let get_entry_index = |k: usize| self.row_ends[k] - 1 - (k - j);
            let rows_in_band = (j + 1..size).take_while(|&k| self.row_ends[k] - self.row_ends[k - 1] > k - j);
            scaled_column.clear();
            scaled_column.extend(rows_in_band.map(|k| self.entries[get_entry_index(k)] * diagonal_reciprocal));
            // Multiply the trailing block of the inverse, which is symmetric, by `scaled_column`.
            product.clear();
            for (offset, &weight) in scaled_column.iter().enumerate() {
                let inverse_row = &self.entries[get_entry_index(j + 1 + offset) + 1..][..=offset];
                let mut row_sum = inverse_row[offset] * weight;
                for ((sum, &entry), &other_weight) in product.iter_mut().zip(inverse_row).zip(&scaled_column) {
                    *sum = entry.algebraic_mul(weight).algebraic_add(*sum);
                    row_sum = entry.algebraic_mul(other_weight).algebraic_add(row_sum);
                }
                product.push(row_sum);
            }
            for (k, sum) in (j + 1..).zip(&product) {
                self.entries[get_entry_index(k)] = -sum;
            }
            inverse_diagonal[j] = diagonal_reciprocal * diagonal_reciprocal + dot(&scaled_column, &product);
            self.entries[self.row_ends[j] - 1] = inverse_diagonal[j];
        }
        inverse_diagonal
    }
}

/// Computes the dot product of the longest suffixes that have equal lengths.
#[inline(always)]
fn dot_suffixes(left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    dot(&left[left.len() - length..], &right[right.len() - length..])
}

#[inline(always)]
fn get_row<'a>(entries: &'a [f64], row_ends: &[usize], row: usize) -> FactorRow<'a> {
    let row_start = row.checked_sub(1).map_or(0, |previous_row| row_ends[previous_row]);
    let diagonal_index = row_ends[row] - 1;
    FactorRow { off_diagonal: &entries[row_start..diagonal_index], diagonal_reciprocal: entries[diagonal_index] }
}
