"""Writes a synthetic table of incremental sheet forming trials: 14 settings, the depth reached, and a verdict.

The depth depends on the sheet's thickness, the wall angle and the step down. A part is BAD when a steep wall
meets a thin sheet or a fast feed. The other settings play no part.

    python examples/sheet_forming.py --rows 19 > small.csv
"""

import argparse
import csv
import sys

import numpy as np


def trials(rows: int = 40, seed: int = 0) -> dict[str, list[object]]:
    random = np.random.default_rng(seed)

    def between(low: float, high: float, digits: int | None = None) -> np.ndarray:
        values = random.uniform(low, high, rows)
        return values.round().astype(int) if digits is None else values.round(digits)

    thickness, angle, step, feed = between(0.6, 1.5, 2), between(45, 75), between(0.2, 1.0, 2), between(600, 3000)
    depth = 42 + 24 * (thickness - 1) - 0.8 * (angle - 60) - 14 * (step - 0.6) + random.normal(0, 1.5, rows)
    strain = (angle - 60) / 9 - (thickness - 1.05) / 0.26 + (feed - 1800) / 2000 + random.normal(0, 0.25, rows)
    columns = {
        "trial": np.arange(1, rows + 1),
        "thickness_mm": thickness,
        "wall_angle_deg": angle,
        "step_down_mm": step,
        "feed_mm_min": feed,
        "tool_diameter_mm": random.choice([8, 10, 12, 16], rows),
        "spindle_rpm": between(0, 1200),
        "clamp_bar": between(4, 9, 1),
        "roughness_um": between(0.4, 1.6, 2),
        "blank_width_mm": between(180, 260),
        "stages": random.integers(1, 4, rows),
        "room_temp_c": between(17, 26, 1),
        "humidity_pct": between(30, 65),
        "lubricant": random.choice(["oil", "grease", "emulsion"], rows),
        "tool_path": random.choice(["spiral", "contour"], rows),
        "depth": depth.round(1),
        "quality": np.where(strain > 0.4, "BAD", "GOOD"),
    }
    return {name: values.tolist() for name, values in columns.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the synthetic sheet-forming table to stdout as CSV.")
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = trials(arguments.rows, arguments.seed)
    csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])


if __name__ == "__main__":
    main()
