"""Checks that a change keeps every seeded output of the command line, byte for byte.

    python benchmarks/compare_outputs.py record OLD_TRAINER DIRECTORY
    python benchmarks/compare_outputs.py check NEW_TRAINER DIRECTORY [PREFIX ...]

The bytes depend on the instruction set, so record and check on one machine.
"""

import argparse
import math
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
AUTOREGRESSIVE_FAMILIES = ["gbn", "mixture", "gbn-mixture", "markov", "point"]
STATE_SPACE_FAMILIES = ["dmm", "dmm-aug", "kalman", "rnn", "storn", "tsbn", "hmsbn"]
METHODS = ["line", "linear", "seasonal", "ascent", "two-way"]


def write_synthetic_table(path: Path, series_count: int, row_count: int, sensor_count: int) -> None:
    """Writes correlated AR(1) sensors with a daily cycle, of which a tenth of the cells are missing."""
    rng = random.Random(1)
    lines = ["device,step," + ",".join(f"s{sensor}" for sensor in range(sensor_count))]
    for series in range(series_count):
        state = 0.0
        for row in range(row_count):
            state = 0.9 * state + rng.gauss(0, 1)
            values = [
                state * (1 + sensor % 3) + math.sin(row / 4) + rng.gauss(0, 0.3) for sensor in range(sensor_count)
            ]
            lines.append(f"d{series},{row}," + ",".join("" if rng.random() < 0.1 else f"{x:.3f}" for x in values))
    path.write_text("\n".join(lines) + "\n")


def write_inputs(directory: Path) -> None:
    rng = random.Random(0)
    header, *rows = (ROOT / "examples/room.csv").read_text().splitlines()[:601]
    cells = [row.split(",") for row in rows]
    masked = [[row[0], *("" if rng.random() < 0.1 else cell for cell in row[1:3]), row[3]] for row in cells]
    (directory / "room.csv").write_text("\n".join([header, *map(",".join, masked)]) + "\n")
    (directory / "short.csv").write_text("\n".join([header, *map(",".join, masked[:11])]) + "\n")
    weather = (ROOT / "examples/weather.csv").read_text().splitlines()
    (directory / "weather.csv").write_text("\n".join(weather[:701]) + "\n")
    write_synthetic_table(directory / "fleet.csv", 30, 25, 3)
    write_synthetic_table(directory / "wide.csv", 1, 450, 130)
    write_synthetic_table(directory / "long.csv", 1, 150_000, 8)


def list_model_commands(name: str, table: str, model: str) -> Iterator[tuple[str, str]]:
    yield f"{name}-fill", f"fill {table} --model {model} --intervals 0.9"
    yield f"{name}-forecast", f"forecast {table} --model {model} --steps 6 --intervals 0.9"
    yield f"{name}-score", f"score {table} --model {model}"
    yield f"{name}-sample", f"sample {table} --model {model} --count 2"
    yield f"{name}-continue", f"sample {table} --model {model} --count 2 --steps 4"
    yield f"{name}-new", f"sample --model {model} --count 2 --steps 4"


def list_commands() -> Iterator[tuple[str, str]]:
    """Yields the name and the arguments of each command, in an order in which models precede their uses."""
    for table in ["weather", "fleet", "short", "wide"]:
        yield f"implicit-{table}", f"fill {table}.csv --intervals 0.9"
    yield "implicit-long", "fill long.csv --effort fast --intervals 0.9"
    yield "implicit-repair", "fill weather.csv --repair --effort fast"
    yield "implicit-forecast", "forecast room.csv --steps 12 --intervals 0.9"
    yield "implicit-score", "score room.csv"
    yield "implicit-sample", "sample room.csv --count 2"
    yield "implicit-plan", "forecast room.csv --actions heater --plan heater=1 --steps 6 --effort fast --states"
    for method in METHODS:
        yield f"implicit-{method}", f"fill room.csv --method {method} --intervals 0.9"
    yield "evaluate", "evaluate fleet.csv --epochs 2"
    trainings = {family: ("room.csv", f"--family {family}") for family in AUTOREGRESSIVE_FAMILIES}
    trainings |= {family: ("room.csv", f"--family {family} --actions heater") for family in STATE_SPACE_FAMILIES}
    trainings |= {
        "weather": ("weather.csv", "--cell lstm --precision f16"),
        "paper": ("fleet.csv", "--preset paper --restarts 2"),
        "tuned": ("fleet.csv", "--trials 10 --members 2"),
        "validated": ("room.csv", "--validation short.csv"),
        "wide": ("wide.csv", ""),
    }
    for name, (table, options) in trainings.items():
        yield f"train-{name}", f"train {table} -o {name}.safetensors --epochs 5 {options}"
        yield from list_model_commands(f"train-{name}", table, f"{name}.safetensors")
    for method in METHODS:
        yield f"train-gbn-{method}", f"fill room.csv --model gbn.safetensors --method {method} --intervals 0.9"
    for family in [*AUTOREGRESSIVE_FAMILIES, *STATE_SPACE_FAMILIES, "paper"]:
        yield from list_model_commands(f"saved-{family}", "room.csv", f"format-1/{family}.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["record", "check"])
    parser.add_argument("trainer", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("prefixes", nargs="*", default=[""], help="run only the commands with these name prefixes")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    match_count = mismatch_count = 0
    with tempfile.TemporaryDirectory() as temp_directory:
        write_inputs(Path(temp_directory))
        (Path(temp_directory) / "format-1").symlink_to(ROOT / "tests/models/format-1")
        for name, command in list_commands():
            if not name.startswith(tuple(arguments.prefixes)):
                continue
            argv = [arguments.trainer.resolve(), *command.split(), "--device", "cpu"]
            result = subprocess.run(argv, cwd=temp_directory, capture_output=True, check=False)
            # Summaries are prose, and may be reworded.
            table = b"" if command.startswith(("train", "evaluate")) else result.stdout
            if command.startswith("evaluate"):
                table = b" ".join(word for word in result.stdout.split() if b"." in word and word[-1:].isdigit())
            actual, path = b"exit %d\n" % result.returncode + table, arguments.directory / name
            if arguments.mode == "record":
                path.write_bytes(actual)
            elif actual == path.read_bytes():
                match_count += 1
            else:
                mismatch_count += 1
                print(
                    f"{name} differs: trainer {command}\n{result.stderr.decode()[-300:] if result.returncode else ''}"
                )
    if arguments.mode == "check":
        print(f"{match_count} outputs match, {mismatch_count} differ")
    sys.exit(1 if mismatch_count else 0)


if __name__ == "__main__":
    main()
