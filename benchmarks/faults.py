#!/usr/bin/env python3
"""Injects faults into real logs, and measures the recall and the precision of `trainer detect`. See README.md."""

from __future__ import annotations

import argparse
import shlex
import tempfile
from pathlib import Path

import cases
import numpy as np
import pandas as pd
from accuracy import Trainer

ROW_COUNT = 9000
# For each kind: the number of faults in a log, and the range of their lengths in hours.
FAULT_PLANS = {
    "drift": (1, (240, 480)),
    "shift": (1, (120, 360)),
    "stuck": (10, (12, 48)),
    "dropout": (8, (2, 12)),
    "spike": (40, (0, 0)),
}
SPIKE_STD_DEVS = 4
LEVEL_CHANGE_STD_DEVS = 2
MARGIN_ROW_COUNT = 6


def load_network(name: str, columns: str) -> pd.DataFrame:
    return pd.read_parquet(cases.DATA_DIRECTORY / "networks" / f"{name}.parquet").filter(regex=columns).astype(float)


LOG_LOADERS = {
    "flux": lambda: load_network("flux", "."),
    "italy": lambda: cases.LOG_LOADERS["italy"]().drop(columns="NMHC(GT)"),
    "nyc": lambda: cases.LOG_LOADERS["nyc"]().drop(columns=["precip", "visib"]),
    "jena": lambda: load_network("jena", r"^(p|T|Tdew|rh|VPact|wv|SWDR|Tlog) "),
    "wind": lambda: load_network("wind", "Ws_avg|Ot_avg"),
    "etth1": cases.LOG_LOADERS["etth1"],
}


def apply_fault(kind: str, readings: np.ndarray, std_dev: float, sign: int) -> np.ndarray:
    match kind:
        case "spike":
            return readings + sign * SPIKE_STD_DEVS * std_dev
        case "stuck":
            return np.full_like(readings, readings[0])
        case "dropout":
            return np.zeros_like(readings)
        case "shift":
            return readings + sign * LEVEL_CHANGE_STD_DEVS * std_dev
        case _:
            return readings + sign * LEVEL_CHANGE_STD_DEVS * std_dev * np.linspace(0, 1, len(readings))


def inject_faults(table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the faulty table and its faults. A sensor sticks or drops out only away from zero and from its extremes."""
    rng, values = np.random.default_rng(seed), table.to_numpy(copy=True)
    faults: list[tuple[str, pd.Timestamp, pd.Timestamp, str]] = []
    is_used = np.zeros(values.shape, dtype=bool)
    rows_per_hour = pd.Timedelta("1h") / (table.index[1] - table.index[0])
    for kind, (count, hours) in FAULT_PLANS.items():
        target_count = len(faults) + count
        while len(faults) < target_count:
            length = min(max(1, int(rng.uniform(*hours) * rows_per_hour)), len(table) // 8)
            column = rng.integers(table.shape[1])
            start = rng.integers(MARGIN_ROW_COUNT, len(table) - length - MARGIN_ROW_COUNT)
            clean, surrounding_rows = (
                table.iloc[:, column],
                slice(start - MARGIN_ROW_COUNT, start + length + MARGIN_ROW_COUNT),
            )
            readings = values[start : start + length, column]
            is_unobserved = np.isnan(readings[[0, -1]]).any() or np.isnan(readings).mean() > 0.2
            is_indistinct = {
                "stuck": readings[0] in (clean.min(), clean.max()),
                "dropout": (np.abs(readings) < clean.std()).any(),
            }.get(kind, False)
            if is_unobserved or is_indistinct or is_used[surrounding_rows, column].any():
                continue
            faulty = apply_fault(kind, readings, clean.std(), rng.choice([-1, 1]))
            values[start : start + length, column] = np.where(np.isnan(readings), np.nan, faulty)
            is_used[surrounding_rows, column] = True
            faults.append((table.columns[column], table.index[start], table.index[start + length - 1], kind))
    return pd.DataFrame(values, table.index, table.columns).round(4), pd.DataFrame(
        faults, columns=["column", "start", "end", "kind"]
    )


def find_matches(faults: pd.DataFrame, others: pd.DataFrame) -> list[bool]:
    """Returns whether each of `faults` overlaps one of `others` with the same column and kind."""
    return [
        (
            (others["column"] == column)
            & (others["kind"] == kind)
            & (others["start"] <= end)
            & (others["end"] >= start)
        ).any()
        for column, start, end, kind in faults[["column", "start", "end", "kind"]].itertuples(index=False)
    ]


def detect_faults(table: pd.DataFrame, options: argparse.Namespace) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as directory:
        trainer, output_path = Trainer(options.trainer, [], [], Path(directory)), Path(directory, "out.csv")
        input_path = trainer.write_csv("in.csv", table)
        trainer.run_command("detect", input_path, "-o", output_path, *shlex.split(options.detect_args))
        return pd.read_csv(output_path).astype({"start": "datetime64[ns]", "end": "datetime64[ns]"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=list(LOG_LOADERS), metavar="LOG", help=", ".join(LOG_LOADERS))
    parser.add_argument("--trainer", default="target/release/trainer")
    parser.add_argument("--detect-args", default="", help="flags to add to each call")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="each seed injects other faults")
    options = parser.parse_args()
    injected, detected = [], []
    for name in options.names:
        original = LOG_LOADERS[name]()[:ROW_COUNT].rename_axis("time").round(4)
        original_faults = detect_faults(original, options)
        for seed in options.seeds:
            table, expected = inject_faults(original, seed)
            actual = detect_faults(table, options)
            is_matched = np.array(find_matches(actual, expected))
            is_new = is_matched | ~np.array(find_matches(actual, original_faults))
            injected.append(expected.assign(log=name, is_matched=find_matches(expected, actual)))
            detected.append(actual.assign(log=name, is_matched=is_matched, is_new=is_new))
    # A real log has faults of its own, which have no labels. `new_precision` omits what is also found without injection.
    all_injected, all_detected = pd.concat(injected), pd.concat(detected)
    for keys in (["log", "kind"], ["kind"]):
        recall, precision, new_precision = (
            faults.groupby(keys)["is_matched"] for faults in (all_injected, all_detected, all_detected.query("is_new"))
        )
        scores = {
            "injected": recall.size(),
            "recall": recall.mean(),
            "detected": precision.size(),
            "precision": precision.mean(),
            "new_precision": new_precision.mean(),
        }
        print(pd.DataFrame(scores).round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
