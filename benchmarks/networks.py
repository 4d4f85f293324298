#!/usr/bin/env python3
"""Scores `trainer` on METR-LA and AQI-36 with their published masks, and on a fleet of devices. See README.md."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from accuracy import Metrics, Trainer

NETWORK_DIRECTORY = cases.DATA_DIRECTORY / "networks"
CASE_NAMES = ["aqi36", "metr-block", "metr-point", "fleet"]
FORECAST_ROW_COUNT = 24


def score_cells(result: pd.DataFrame, truth: pd.DataFrame, is_scored: np.ndarray) -> Metrics:
    expected = truth.to_numpy()[is_scored]
    actual, lower, upper = (result[truth.columns + suffix].to_numpy()[is_scored] for suffix in ("", "_lo", "_hi"))
    return {"mae": np.abs(actual - expected).mean(), "coverage": ((lower <= expected) & (expected <= upper)).mean()}


def evaluate_aqi36(trainer: Trainer) -> Metrics:
    truth, table = (pd.read_parquet(NETWORK_DIRECTORY / f"aqi36_{name}.parquet") for name in ("ground", "missing"))
    is_scored = (table.isna() & truth.notna()).mul(truth.index.month % 3 == 0, axis="index").to_numpy(dtype=bool)
    return score_cells(trainer.fill_table(table, "--intervals", 0.9), truth, is_scored)


def evaluate_metr_la(trainer: Trainer, pattern: str, uses_training_split: bool) -> Metrics:
    """Scores the last 20% of the rows. With `uses_training_split`, a model of the first 70% fills only those rows."""
    truth = pd.read_parquet(NETWORK_DIRECTORY / "metr_la.parquet")
    table = truth.mask(np.load(NETWORK_DIRECTORY / "metr_la_masks.npz")[pattern])
    test_rows = slice(int(0.8 * len(table)), None)
    if uses_training_split:
        model_path = trainer.directory / "model.safetensors"
        train_path = trainer.write_csv("train.csv", table.iloc[: int(0.7 * len(table))])
        trainer.run_command("train", train_path, "-o", model_path, *trainer.train_args)
        result = trainer.fill_table(table.iloc[test_rows], "--intervals", 0.9, "--model", model_path)
    else:
        result = trainer.fill_table(table, "--intervals", 0.9).iloc[test_rows]
    return score_cells(result, truth.iloc[test_rows], (table.isna() & truth.notna()).to_numpy()[test_rows])


def evaluate_fleet(trainer: Trainer) -> Metrics:
    """Trains on half the METR-LA detectors as hourly series, scaled 1,000-fold, and forecasts a day of the other half.

    Each error is relative to its series' mean. The figures are for the smallest and the largest quarter of the series.
    """
    speeds = pd.read_parquet(NETWORK_DIRECTORY / "metr_la.parquet").resample("1h").mean().iloc[: 8 * 168]
    fleet = (speeds * np.geomspace(1, 1000, speeds.shape[1])).rename_axis(index="time", columns="series")
    history, truth = fleet.iloc[:-FORECAST_ROW_COUNT], fleet.iloc[-FORECAST_ROW_COUNT:, 1::2]
    train_path, test_path = (
        trainer.write_csv(f"{name}.csv", history.iloc[:, first::2].melt(ignore_index=False))
        for first, name in enumerate(["train", "test"])
    )
    model_path, output_path = trainer.directory / "model.safetensors", trainer.directory / "out.csv"
    trainer.run_command("train", train_path, "-o", model_path, "--series", "series", *trainer.train_args)
    flags = ["--model", model_path, "--series", "series", "--steps", FORECAST_ROW_COUNT, "--intervals", 0.9]
    trainer.run_command("forecast", test_path, "-o", output_path, *flags)
    result = pd.read_csv(output_path, dtype={"series": str}).pivot(index="time", columns="series")
    actual, lower, upper = (result[f"value{suffix}"][truth.columns].to_numpy() for suffix in ("", "_lo", "_hi"))
    last_week = fleet.shift(168).loc[truth.index, truth.columns]
    tables = {
        "mae": (truth - actual).abs() / truth.mean(),
        "last_week_mae": (truth - last_week).abs() / truth.mean(),
        "coverage": ((truth >= lower) & (truth <= upper)).astype(float).where(truth.notna()),
    }
    quarter = truth.shape[1] // 4
    return {
        f"{size}_{name}": np.nanmean(table.iloc[:, columns])
        for size, columns in [("small", slice(quarter)), ("large", slice(-quarter, None))]
        for name, table in tables.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=CASE_NAMES, metavar="CASE", help=", ".join(CASE_NAMES))
    parser.add_argument("--trainer", default="target/release/trainer")
    parser.add_argument("--effort", default="default", help="the effort of each call that trains")
    parser.add_argument("--training-split", action="store_true", help="METR-LA: train on the first 70%% alone")
    options = parser.parse_args()
    effort_args = ["--effort", options.effort]
    for name in options.names:
        with tempfile.TemporaryDirectory() as directory:
            is_model_saved = options.training_split and name != "aqi36"
            trainer = Trainer(options.trainer, effort_args, [] if is_model_saved else effort_args, Path(directory))
            match name.split("-"):
                case ["metr", pattern]:
                    metrics = evaluate_metr_la(trainer, pattern, options.training_split)
                case ["aqi36"]:
                    metrics = evaluate_aqi36(trainer)
                case _:
                    metrics = evaluate_fleet(trainer)
        metrics |= {"wall_s": trainer.wall_seconds, "cpu_s": trainer.cpu_seconds}
        print(name, *(f"{key}={value:.4g}" for key, value in metrics.items()), flush=True)


if __name__ == "__main__":
    main()
