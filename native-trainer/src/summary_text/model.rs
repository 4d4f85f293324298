//! The description of a saved model.

use gapweave_core::{Model, ModelDescription, Schema, Sensor};

use super::text::{format_number, format_table, sanitize_name};

pub fn format_model(model: &Model) -> String {
    let (ModelDescription { components, parents }, Schema { sensors, time_kind, step, .. }) =
        (model.describe(), model.schema());
    let format_row = |(sensor, parents): (&Sensor, Vec<usize>)| {
        let parent_names: Vec<_> = parents.into_iter().map(|index| sanitize_name(&sensors[index].name)).collect();
        [sanitize_name(&sensor.name), sensor.describe(), format_number(sensor.std_dev()), parent_names.join(", ")]
    };
    format!(
        "Gapweave model.\nTime step: {}.\n{}\n{}",
        time_kind.format_step((*step).into()),
        components.join("\n"),
        format_table(["column", "kind", "std", "parents"], sensors.iter().zip(parents).map(format_row))
    )
}
