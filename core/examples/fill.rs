//! Trains on a table, saves and reopens the model, and prints the table with its gaps filled.
//!
//! `cargo run --release -p gapweave-core --example fill -- examples/weather.csv`

use std::{error::Error, io::Write};

use gapweave_core::{FillOptions, Model, Precision, ReadOptions, RunOptions, Table, TrainOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("name a CSV file")?;
    let table = Table::read(std::fs::read(path)?, &ReadOptions::default())?;
    let run = RunOptions::default();

    let (model, _summary) = Model::fit(table.frame(), &TrainOptions::default(), &run)?;
    let model = Model::from_bytes(&model.to_bytes(Precision::F16))?;

    let options = FillOptions { intervals: Some(0.9), ..FillOptions::default() };
    let (filled, _summary) = model.fill(table.frame(), &options, &run)?;
    Ok(std::io::stdout().write_all(&table.write(&filled)?)?)
}
