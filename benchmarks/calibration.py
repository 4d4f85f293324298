#!/usr/bin/env python3
"""Checks the intervals, the printed errors and the daily totals of `trainer` against known readings. See README.md."""

from __future__ import annotations

import argparse
import json
import shlex
import tempfile
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from accuracy import Metrics, Trainer

COVERAGE = 0.9
NETWORK_NAMES = ["flux", "jena", "rivers", "solar", "wind"]
CASE_NAMES = [name + suffix for name in NETWORK_NAMES for suffix in ("", "-long")]


def list_scored_columns(table: pd.DataFrame) -> pd.Index:
    """An angle has no plain absolute error."""
    return table.columns[~table.columns.str.contains("(deg)", regex=False)]


def evaluate_fill(trainer: Trainer, truth: pd.DataFrame, mask: pd.DataFrame) -> Metrics:
    """Errors are in column standard deviations. `printed_ratio` is the summary's error over the true one."""
    result = trainer.fill_table(truth.mask(mask), "--intervals", COVERAGE, "--json").set_axis(truth.index)
    summary = json.loads((trainer.directory / "messages.txt").read_text().splitlines()[-1])
    columns = list_scored_columns(truth)
    std_devs, is_scored = truth[columns].std(ddof=0), mask[columns].to_numpy()
    expected = (truth[columns] / std_devs).to_numpy()[is_scored]
    actual, lower, upper = (
        (result[columns + suffix].to_numpy() / std_devs.to_numpy())[is_scored] for suffix in ("", "_lo", "_hi")
    )
    miss_distances = np.maximum(lower - expected, 0) + np.maximum(expected - upper, 0)
    printed_errors = pd.Series({column["name"]: (column["backtest"] or {}).get("mae") for column in summary["columns"]})
    printed_mae = np.average((printed_errors[columns] / std_devs).astype(float), weights=is_scored.sum(axis=0))
    mae = np.abs(actual - expected).mean()
    return {
        "mae": mae,
        "coverage": (miss_distances == 0).mean(),
        "interval_score": (upper - lower + 2 / (1 - COVERAGE) * miss_distances).mean(),
        "printed_ratio": printed_mae / mae,
    }


def evaluate_totals(trainer: Trainer, truth: pd.DataFrame, mask: pd.DataFrame) -> Metrics:
    """Scores the daily sums of the days that have a masked cell and a known total.

    A column's bias is its summed error over its summed absolute masked readings. It is significant above 3%, unless it
    is within two standard errors, which are estimated from runs of consecutive days.
    """
    input_path, output_path = trainer.write_csv("in.csv", truth.mask(mask)), trainer.directory / "out.csv"
    flags = ["--every", "1d", "--statistic", "sum", "--intervals", COVERAGE, *trainer.fill_args]
    trainer.run_command("aggregate", input_path, "-o", output_path, *flags)
    result = pd.read_csv(output_path, index_col=0, parse_dates=True)
    coverages, biases, is_biased = [], [], []
    for column in list_scored_columns(truth):
        is_scored = (mask[column].resample("1D").sum() > 0) & (truth[column].isna().resample("1D").sum() == 0)
        if not is_scored.any():
            continue
        expected = truth[column].resample("1D").sum()[is_scored]
        actual, lower, upper = (result[column + suffix][is_scored] for suffix in ("", "_lo", "_hi"))
        tolerance = 1e-6 * truth[column].std()
        coverages += list((lower - tolerance <= expected) & (expected <= upper + tolerance))
        filled_amount = truth[column].abs().where(mask[column]).resample("1D").sum()[is_scored].sum()
        is_new_run = ~(mask[column].resample("1D").first() & mask[column].resample("1D").last().shift(fill_value=False))
        run_errors = (actual - expected).groupby(is_new_run.cumsum()[is_scored]).sum()
        biases.append(abs(run_errors.sum()) / max(filled_amount, tolerance))
        is_biased.append(biases[-1] > 0.03 and abs(run_errors.sum()) > 2 * np.sqrt((run_errors**2).sum()))
    return {
        "coverage": float(np.mean(coverages)),
        "median_bias": float(np.median(biases)),
        "biased_columns": sum(is_biased),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=CASE_NAMES, metavar="CASE", help=", ".join(CASE_NAMES))
    parser.add_argument("--trainer", default="target/release/trainer")
    parser.add_argument("--totals", action="store_true", help="score `aggregate` instead of `fill`")
    parser.add_argument("--fill-args", default="", help="flags to add to each call")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each seed masks other cells")
    options = parser.parse_args()
    evaluate = evaluate_totals if options.totals else evaluate_fill
    for name in options.names:
        path = cases.DATA_DIRECTORY / "networks" / f"{name.removesuffix('-long')}.parquet"
        truth = pd.read_parquet(path).astype(float).rename_axis("time")
        for seed in options.seeds:
            is_long = name.endswith("-long")
            mask = (
                cases.sample_long_outages(truth, seed) if is_long else cases.create_log_case(truth, seed).gap_kinds > 0
            )
            with tempfile.TemporaryDirectory() as directory:
                trainer = Trainer(options.trainer, [], shlex.split(options.fill_args), Path(directory))
                metrics = evaluate(trainer, truth, pd.DataFrame(mask, truth.index, truth.columns))
            metrics |= {"wall_s": trainer.wall_seconds, "cpu_s": trainer.cpu_seconds}
            print(name, f"seed={seed}", *(f"{key}={value:.4g}" for key, value in metrics.items()), flush=True)


if __name__ == "__main__":
    main()
