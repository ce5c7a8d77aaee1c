"""The command line of a benchmark that is made of parts, each of which takes a seed and says what it found."""

import argparse
from collections.abc import Callable


def run_parts(description: str, *parts: Callable[[int], str]) -> None:
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    for name in options.only:
        for seed in options.seeds:
            print(f"\n{name}, seed {seed}\n{by_name[name](seed)}", flush=True)
