//! Measures the CSV read and write throughput on a million rows of ten sensors, with 5% of the cells empty.

use std::{fmt::Write, time::Instant};

use gapweave_core::{Effort, FillOptions, Method, ReadOptions, RunOptions, Table, fill};
use jiff::{ToSpan, civil::date};

fn generate_csv() -> Result<String, std::fmt::Error> {
    let (mut csv, mut rng) = ("time,a,b,c,d,e,f,g,h,i,j".to_string(), fastrand::Rng::with_seed(0));
    for row in 0..1_000_000 {
        write!(csv, "\n{}", date(2024, 1, 1).at(0, 0, 0, 0) + row.minutes())?;
        for _ in 0..10 {
            csv.push(',');
            if rng.u8(..20) > 0 {
                write!(csv, "{:.2}", 100.0 * rng.f64())?;
            }
        }
    }
    Ok(csv)
}

fn print_throughput(operation: &str, byte_count: usize, start_time: Instant) {
    println!("{operation}: {:.0} MB/s", byte_count as f64 / 1e6 / start_time.elapsed().as_secs_f64());
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let csv = generate_csv()?;
    let (byte_count, start_time) = (csv.len(), Instant::now());
    let table = Table::read(csv.into_bytes(), &ReadOptions::default())?;
    print_throughput("read", byte_count, start_time);

    let fill_options = FillOptions { method: Method::Interpolation, ..FillOptions::default() };
    let run_options = RunOptions { effort: Effort::Fast, ..RunOptions::default() };
    let (output, _) = pollster::block_on(fill(table.frame(), None, &fill_options, &run_options, &mut |_| {}))?;
    let start_time = Instant::now();
    print_throughput("write", table.write(&output)?.len(), start_time);
    Ok(())
}
