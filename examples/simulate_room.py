#!/usr/bin/env python3
"""Writes room.csv: a simulated room's temperature, its heater and the outside temperature, half-hourly for four weeks.

In each step, the room loses a tenth of its difference from the outside temperature, and the heater adds 2 degrees.
Heating for k steps therefore leaves the room 20 (1 - 0.9^k) degrees warmer than not heating. A thermostat controls the
heater, and is often overridden at random.
"""

import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path


def simulate_csv_lines(row_count: int) -> list[str]:
    lines = ["time,room,outside,heater"]
    start_time = datetime(2020, 1, 6, tzinfo=UTC)
    room_temperature, outside_anomaly = 18.0, 0.0
    heater_override: bool | None = None
    for row in range(row_count):
        outside_anomaly = 0.98 * outside_anomaly + random.gauss(0, 0.3)
        outside_temperature = 8 + outside_anomaly - 3 * math.cos(math.tau * (row - 8) / 48)
        room_reading = room_temperature + random.gauss(0, 0.15)
        if random.random() < 0.15:
            heater_override = random.choice([None, True, False])
        is_heating = room_reading < 19 if heater_override is None else heater_override
        outside_reading = outside_temperature + random.gauss(0, 0.15)
        time = start_time + timedelta(minutes=30 * row)
        lines.append(f"{time:%Y-%m-%d %H:%M},{room_reading:.1f},{outside_reading:.1f},{is_heating:d}")
        room_temperature += 0.1 * (outside_temperature - room_temperature) + 2 * is_heating + random.gauss(0, 0.2)
    return lines


if __name__ == "__main__":
    random.seed(0)
    Path(__file__).with_name("room.csv").write_text("\n".join(simulate_csv_lines(28 * 48)) + "\n")
