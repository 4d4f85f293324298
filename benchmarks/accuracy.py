#!/usr/bin/env python3
"""Runs `trainer` on real data with known cells masked, and scores its output. See README.md."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import baselines
import cases
import numpy as np
import pandas as pd

REFERENCE_METRICS = json.loads(Path(__file__).with_name("reference.json").read_text())
INDEX_FLAGS = ["--series", "series", "--time", "step"]
Metrics = dict[str, float]


@dataclass
class Trainer:
    """The program under test, and the total time of its calls so far."""

    path: str
    train_args: list[str]
    fill_args: list[str]
    directory: Path
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0

    def run_command(self, *args: object) -> None:
        command = [self.path, *map(str, args)]
        start_time = time.perf_counter()
        with open(self.directory / "messages.txt", "w+") as log_file:
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=log_file, stderr=log_file).pid, 0)
            if status:
                log_file.seek(0)
                sys.exit(f"{log_file.read()[-2000:]}\nfailed: {shlex.join(command)}")
        self.wall_seconds += time.perf_counter() - start_time
        self.cpu_seconds += usage.ru_utime + usage.ru_stime

    def write_csv(self, name: str, table: pd.DataFrame) -> Path:
        table.to_csv(self.directory / name)
        return self.directory / name

    def transform_table(self, subcommand: str, table: pd.DataFrame, *args: object) -> pd.DataFrame:
        self.run_command(subcommand, self.write_csv("in.csv", table), "-o", self.directory / "out.csv", *args)
        result = pd.read_csv(self.directory / "out.csv")
        if len(result) != len(table):
            sys.exit(f"{subcommand}: the output has {len(result)} rows, expected {len(table)}")
        return result

    def fill_table(self, table: pd.DataFrame, *args: object) -> pd.DataFrame:
        result = self.transform_table("fill", table, *args, *self.fill_args)
        input_values, output_values = table.to_numpy(), result[table.columns].to_numpy(dtype=float)
        if not np.isfinite(output_values).all():
            sys.exit("fill: the output has missing values")
        if not np.isclose(output_values, input_values, rtol=1e-13, atol=1e-15)[~np.isnan(input_values)].all():
            sys.exit("fill: a reading was changed")
        return result

    def score_table(self, table: pd.DataFrame, model_path: Path) -> pd.DataFrame:
        result = self.transform_table("score", table, "--model", model_path, *INDEX_FLAGS)
        if not np.isfinite(result["log_likelihood"].to_numpy(dtype=float)).all():
            sys.exit("score: a row's log-likelihood is not finite")
        return result


def concat_sequences(sequences: list[np.ndarray]) -> pd.DataFrame:
    tables = [pd.DataFrame(sequence).add_prefix("x") for sequence in sequences]
    return pd.concat(tables, keys=range(len(tables)), names=["series", "step"])


def evaluate_log(trainer: Trainer, case: cases.LogCase, with_intervals: bool) -> Metrics:
    result = trainer.fill_table(case.masked_table, *(["--intervals", "0.9"] if with_intervals else []))
    truth, columns = case.ground_truth.to_numpy(), case.ground_truth.columns
    std, is_masked = case.ground_truth.std(ddof=0).to_numpy(), case.gap_kinds > 0
    masks_by_kind = {name: case.gap_kinds == kind for kind, name in cases.GAP_KIND_NAMES.items()}
    errors = np.abs(result[columns].to_numpy(dtype=float) - truth) / std
    metrics = {"mae": errors[is_masked].mean()} | {name: errors[mask].mean() for name, mask in masks_by_kind.items()}
    if with_intervals:
        lower, upper = (result[columns + suffix].to_numpy(dtype=float) for suffix in ("_lo", "_hi"))
        is_covered = (lower <= truth) & (truth <= upper)
        metrics |= {f"cover_{name}": is_covered[mask].mean() for name, mask in masks_by_kind.items()}
        metrics["width"] = ((upper - lower) / std)[is_masked].mean()
    return metrics


def evaluate_sequences(trainer: Trainer, case: cases.SequenceCase, with_likelihood: bool) -> Metrics:
    model_path = trainer.directory / "model.safetensors"
    train_path = trainer.write_csv("train.csv", concat_sequences(case.train))
    trainer.run_command("train", train_path, "-o", model_path, *INDEX_FLAGS, *trainer.train_args)
    truth, metrics = concat_sequences(case.test), {}
    for task, masks in case.masks_by_task.items():
        is_masked = np.vstack(masks)
        result = trainer.fill_table(truth.mask(is_masked), "--model", model_path, *INDEX_FLAGS)
        errors = (truth - result[truth.columns].to_numpy()).abs().where(is_masked)
        mae_by_series = errors.sum(axis=1).groupby("series").sum() / errors.count(axis=1).groupby("series").sum()
        metrics[task] = mae_by_series.mean()
    if with_likelihood:
        scores = trainer.score_table(truth, model_path)
        metrics["log_likelihood"] = scores.groupby("series")["log_likelihood"].mean().mean()
    return metrics


def evaluate_music(trainer: Trainer, name: str) -> Metrics:
    """Returns the mean loss in nats over all steps of the test set. The validation set selects the epoch."""
    train, valid, test = (concat_sequences(cases.load_piano_rolls(name, split)) for split in ("train", "valid", "test"))
    model_path = trainer.directory / "model.safetensors"
    input_args = [trainer.write_csv("train.csv", train), "--validation", trainer.write_csv("valid.csv", valid)]
    family_args = [] if "--family" in trainer.train_args else ["--family", "dmm"]
    trainer.run_command("train", *input_args, *family_args, "-o", model_path, *INDEX_FLAGS, *trainer.train_args)
    losses = -trainer.score_table(test, model_path).filter(like="log_likelihood").mean()
    return dict(zip(["nll", "bound"], losses, strict=False))


def evaluate_baselines(case: cases.LogCase) -> Metrics:
    truth, std = case.ground_truth.to_numpy(), case.ground_truth.std(ddof=0).to_numpy()
    masked_values = case.masked_table.to_numpy()
    fills_by_method = {
        "straight-line": baselines.interpolate_linear(masked_values),
        "linear-smoother": baselines.fill_with_var(masked_values),
    }
    return {name: (np.abs(fills - truth) / std)[case.gap_kinds > 0].mean() for name, fills in fills_by_method.items()}


def evaluate_case(trainer: Trainer, name: str, options: argparse.Namespace) -> Metrics:
    if name in cases.LOG_LOADERS:
        case = cases.create_log_case(cases.LOG_LOADERS[name](), options.seed)
        return evaluate_log(trainer, case, options.intervals) | (evaluate_baselines(case) if options.baselines else {})
    if name in cases.UEA_DATASETS:
        return evaluate_sequences(trainer, cases.create_uea_case(name, options.seed), options.likelihood)
    if name == "tsi":
        return evaluate_sequences(trainer, cases.create_tsi_case(options.seed), with_likelihood=False)
    if name == "ahead":
        return evaluate_sequences(trainer, cases.create_forecast_case(options.seed), with_likelihood=False)
    return evaluate_music(trainer, name)


def main() -> None:
    case_names = list(REFERENCE_METRICS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=case_names, metavar="CASE", help=", ".join(case_names))
    parser.add_argument("--trainer", default="target/release/trainer")
    parser.add_argument("--train-args", default="", help="added to each `trainer train` call")
    parser.add_argument("--fill-args", default="", help="added to each `trainer fill` call")
    parser.add_argument("--intervals", action="store_true", help="sensor logs: also score 90%% prediction intervals")
    parser.add_argument("--baselines", action="store_true", help="sensor logs: also run baselines.py on the same cells")
    parser.add_argument("--likelihood", action="store_true", help="UEA datasets: also run `trainer score`")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the masks; the reference metrics are for 0")
    parser.add_argument("--keep", type=Path, help="keep each case's files in a subdirectory of this directory")
    options = parser.parse_args()
    train_args, fill_args = shlex.split(options.train_args), shlex.split(options.fill_args)
    for name in options.names:
        with tempfile.TemporaryDirectory() as temp_directory:
            directory = options.keep / name if options.keep else Path(temp_directory)
            directory.mkdir(parents=True, exist_ok=True)
            trainer = Trainer(options.trainer, train_args, fill_args, directory)
            metrics = evaluate_case(trainer, name, options)
        metrics |= {"wall_s": trainer.wall_seconds, "cpu_s": trainer.cpu_seconds}
        print(name, *(f"{key}={value:.4g}" for key, value in metrics.items()))
        for method, reference in REFERENCE_METRICS[name].items():
            print(f"    {method:18}", *(f"{key}={value}" for key, value in reference.items()), flush=True)


if __name__ == "__main__":
    main()
