"""The benchmark cases: real datasets with seeded masks over known cells."""

from __future__ import annotations

import gzip
import json
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

DATA_DIRECTORY = Path(os.environ.get("GAPWEAVE_DATA", "data"))

GAP_KIND_NAMES = {1: "points", 2: "outages", 3: "blackouts"}


@dataclass
class LogCase:
    """One long sensor log. A method gets only `masked_table`, which it trains on and fills."""

    ground_truth: pd.DataFrame
    gap_kinds: np.ndarray  # For each cell, a key of GAP_KIND_NAMES, or 0 if the cell is not masked.

    @property
    def masked_table(self) -> pd.DataFrame:
        return self.ground_truth.mask(self.gap_kinds > 0)


@dataclass
class SequenceCase:
    """Standardized training and test sequences and, for each task, a mask for each test sequence."""

    train: list[np.ndarray]
    test: list[np.ndarray]
    masks_by_task: dict[str, list[np.ndarray]]


def load_ett(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, index_col=0, parse_dates=True)


def load_beijing(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path)
    time_columns = ["year", "month", "day", "hour"]
    table.index = pd.to_datetime(table[time_columns])
    return table.drop(columns=["No", "wd", "station", *time_columns])


def load_italy(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep=";", decimal=",").dropna(how="all").dropna(axis=1, how="all")
    table.index = pd.to_datetime(table.pop("Date") + table.pop("Time"), format="%d/%m/%Y%H.%M.%S")
    return table.mask(table == -200)


def load_nyc(path: Path, airport: str = "JFK") -> pd.DataFrame:
    table = pd.read_csv(path).query("origin == @airport")
    table.index = pd.to_datetime(table["time_hour"]).dt.tz_localize(None)
    return table[["temp", "dewp", "humid", "wind_speed", "precip", "pressure", "visib"]].asfreq("h")


LOG_LOADERS = {
    "etth1": lambda: load_ett(DATA_DIRECTORY / "sensors/ETTh1.csv"),
    "italy": lambda: load_italy(DATA_DIRECTORY / "sensors/AirQualityUCI.csv"),
    "beijing": lambda: load_beijing(DATA_DIRECTORY / "sensors/PRSA_Data_Aotizhongxin_20130301-20170228.csv"),
    "nyc": lambda: load_nyc(DATA_DIRECTORY / "sensors/nyc_weather.csv"),
}

UEA_DATASETS = {
    "japanvowels": "JapaneseVowels",
    "natops": "NATOPS",
    "wordrecognition": "ArticularyWordRecognition",
    "lsst": "LSST",
    "fingermovement": "FingerMovements",
}


def create_log_case(ground_truth: pd.DataFrame, seed: int = 0) -> LogCase:
    """Masks 10% of cells as points, 8% in one-channel outages of 6-48 rows, and 4% in blackouts of 3-24 rows."""
    rng = np.random.RandomState(seed)
    row_count, channel_count = ground_truth.shape
    gap_kinds = (rng.rand(row_count, channel_count) < 0.10).astype(int)
    for _ in range(int(0.08 * row_count * channel_count / 27)):
        start = rng.randint(row_count)
        gap_kinds[start : start + rng.randint(6, 49), rng.randint(channel_count)] = 2
    for _ in range(int(0.04 * row_count / 13.5)):
        start = rng.randint(row_count)
        gap_kinds[start : start + rng.randint(3, 25)] = 3
    gap_kinds[ground_truth.isna().to_numpy()] = 0
    return LogCase(ground_truth.astype(float).rename_axis("time"), gap_kinds)


def sample_long_outages(table: pd.DataFrame, seed: int) -> np.ndarray:
    """Masks the readings in three outages of each column. An outage lasts for 1% to 6% of the rows."""
    rng, rows = np.random.RandomState(seed), np.arange(len(table))

    def sample_outage() -> np.ndarray:
        length = int(len(rows) * rng.uniform(0.01, 0.06))
        return np.isin(rows, rng.randint(len(rows) - length) + np.arange(length))

    columns = [sample_outage() | sample_outage() | sample_outage() for _ in table.columns]
    return np.column_stack(columns) & table.notna().to_numpy()


def read_uea_file(stem: Path) -> list[np.ndarray]:
    """Reads `stem.ts` or `stem.ts.gz`, without the class labels."""
    path = stem.with_suffix(".ts")
    text = path.read_text() if path.exists() else gzip.decompress(stem.with_suffix(".ts.gz").read_bytes()).decode()
    lines = [line for line in text.splitlines() if line and line[0] not in "#@"]
    return [np.array([channel.split(",") for channel in line.split(":")[:-1]], dtype=float).T for line in lines]


def select_uncorrelated_channels(rows: np.ndarray, max_correlation: float) -> list[int]:
    """Repeatedly drops the channel that is in the most pairs above `max_correlation`, until no such pair remains."""
    is_correlated = np.abs(np.corrcoef(rows.T)) > max_correlation
    np.fill_diagonal(is_correlated, False)
    channels = list(range(rows.shape[1]))
    while is_correlated.any():
        dropped_channel = int(is_correlated.sum(axis=0).argmax())
        is_correlated[dropped_channel] = is_correlated[:, dropped_channel] = False
        channels.remove(dropped_channel)
    return channels


def drop_outlier_sequences(sequences: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    """Drops the sequences in which over 1% of the cells are outliers relative to `rows`."""
    lower, upper = np.percentile(rows, [5, 95], axis=0)
    mean, threshold = rows.mean(axis=0), 2 * np.maximum(upper - lower, rows.std(axis=0))
    return [sequence for sequence in sequences if (np.abs(sequence - mean) > threshold).mean() <= 0.01]


def sample_completion_mask(sequence: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Masks half the channels in ten of the last twenty rows."""
    row_count, channel_count = sequence.shape
    mask = np.zeros(sequence.shape, dtype=bool)
    last_rows = np.arange(max(0, row_count - 20), row_count)
    for row in rng.choice(last_rows, min(10, len(last_rows)), replace=False):
        mask[row, rng.choice(channel_count, channel_count // 2, replace=False)] = True
    return mask


def create_forecast_mask(sequence: np.ndarray, horizon: int) -> np.ndarray:
    mask = np.zeros(sequence.shape, dtype=bool)
    mask[-horizon:] = True
    return mask


def create_uea_case(name: str, seed: int = 0) -> SequenceCase:
    """Reproduces the setup of Tables 1 to 4 of Dong et al. (2023). See README.md."""
    stem = DATA_DIRECTORY / "uea" / UEA_DATASETS[name]
    train, test = (
        [sequence for sequence in read_uea_file(Path(f"{stem}_{split}")) if len(sequence) >= 7]
        for split in ("TRAIN", "TEST")
    )
    all_rows = np.vstack(train + test)
    train, test = drop_outlier_sequences(train, all_rows), drop_outlier_sequences(test, all_rows)
    channels = select_uncorrelated_channels(np.vstack(train + test), 0.95) if name == "natops" else slice(None)
    train_rows = np.vstack(train)[:, channels]
    mean, std = train_rows.mean(axis=0), train_rows.std(axis=0)
    train, test = ([(sequence[:, channels] - mean) / std for sequence in split] for split in (train, test[:300]))

    rng = np.random.RandomState(seed)
    masks_by_task = {
        "completion": [sample_completion_mask(sequence, rng) for sequence in test],
        "trajectory": [create_forecast_mask(sequence, 3) for sequence in test],
    }
    return SequenceCase(train, test, masks_by_task)


def sample_subsequence_masks(window_count: int, shape: tuple[int, ...], rng: np.random.RandomState) -> np.ndarray:
    """TSI-Bench's subsequence pattern: two thirds of the windows' channels each lose 36 consecutive rows."""
    row_count, channel_count = shape
    starts = rng.randint(row_count - 35, size=(window_count, 1, channel_count))
    is_selected = rng.permutation(starts.size).reshape(starts.shape) < 2 / 3 * starts.size
    offsets = np.arange(row_count)[:, None] - starts
    return is_selected & (offsets >= 0) & (offsets < 36)


def sample_block_masks(window_count: int, shape: tuple[int, ...], rng: np.random.RandomState) -> np.ndarray:
    """TSI-Bench's block pattern: blocks of 6 rows by 6 channels, 6.72 in the mean window, mask about half the cells."""
    masks = np.zeros((window_count, *shape), dtype=bool)
    for window, row, channel in rng.randint(np.subtract(masks.shape, [0, 5, 5]), size=(round(6.72 * window_count), 3)):
        masks[window, row : row + 6, channel : channel + 6] = True
    return masks


def create_tsi_case(seed: int = 0) -> SequenceCase:
    """Reproduces TSI-Bench's ETTh1 task: 14 months for training, and the last 5 as test windows of 48 rows."""
    table = LOG_LOADERS["etth1"]()
    train, test = table[:"2017-08-31"].to_numpy(), table["2018-02-01":].to_numpy()
    test = (test - train.mean(axis=0)) / train.std(axis=0)
    train = (train - train.mean(axis=0)) / train.std(axis=0)
    windows = [test[start : start + 48] for start in range(0, len(test) - 47, 48)]
    rng = np.random.RandomState(seed)
    train[rng.rand(*train.shape) < 0.1] = np.nan
    masks_by_task = {
        f"points{percent}": [rng.rand(*window.shape) < percent / 100 for window in windows] for percent in (10, 50)
    }
    for task, sample_masks in [("subsequences", sample_subsequence_masks), ("blocks", sample_block_masks)]:
        masks_by_task[task] = list(sample_masks(len(windows), windows[0].shape, rng))
    return SequenceCase([train], windows, masks_by_task)


def create_forecast_case(seed: int = 0) -> SequenceCase:
    """Reproduces the standard long-horizon ETTh1 task: 12 months for training, then 96 rows predicted from 336."""
    values = LOG_LOADERS["etth1"]().to_numpy()
    values = (values - values[:8640].mean(axis=0)) / values[:8640].std(axis=0)
    windows = [values[origin - 336 : origin + 96] for origin in range(11520 + seed % 23, 14400 - 95, 23)]
    masks = [create_forecast_mask(window, 96) for window in windows]
    return SequenceCase([values[:8640]], windows, {"forecast": masks})


def load_piano_rolls(name: str, split: str) -> list[np.ndarray]:
    """Loads one split (train, valid or test) of a polyphonic music dataset, as binary arrays of shape [step, 88]."""
    pieces = json.loads(gzip.decompress((DATA_DIRECTORY / "music" / f"{name}.json.gz").read_bytes()))[split]
    return [np.array([np.isin(np.arange(21, 109), notes) for notes in piece], dtype=int) for piece in pieces]
