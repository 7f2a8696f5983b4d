"""Times the peers that exist only for Python, on the tasks of similarity.rs and samples.rs.

Needs `pip install rensa datasketches`. The times include Python's cost of each call.
"""

import random
import statistics
import time
from collections.abc import Callable
from importlib import import_module
from ipaddress import IPv4Address

ITEMS = 1_000_000


def report(name: str, work: Callable[[], None]) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter_ns()
        work()
        times.append((time.perf_counter_ns() - start) / ITEMS)
    print(f"{name}: {statistics.median(times):.1f} ns per item")


def rensa(tokens: list[str], length: int) -> None:
    sets = [tokens[at : at + length] for at in range(0, ITEMS, length)]
    minhash = import_module("rensa").RMinHash

    def work() -> None:
        for one in sets:
            minhash(128, 1).update(one)

    report(f"rensa, {length} strings at a time", work)


def var_opt(name: str, items: list[str] | list[int]) -> None:
    weights = [80 * (1 / (1 - random.random()) - 1) ** 0.5 for _ in items]

    def work() -> None:
        update = import_module("datasketches").var_opt_sketch(1000).update
        for item, weight in zip(items, weights, strict=True):
            update(item, weight)

    report(f"VarOpt, {name}", work)


if __name__ == "__main__":
    random.seed(1)
    addresses = [str(IPv4Address(random.getrandbits(32))) for _ in range(ITEMS)]
    for size in (4096, 200, 20):
        rensa(addresses, size)
    var_opt("integers", list(range(ITEMS)))
    var_opt("strings", addresses)
