"""Writes two days of a made-up shop's access log to standard output, the same on every run.

Shoppers stay for minutes, staff keep office hours and scrapers come in bursts. One more client
calls in once an hour, day and night: too seldom for `tamis top`, but first in `tamis persistent`.
Every address is from a range reserved for documentation (RFC 5737 and RFC 3849).
"""

import random
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

START = datetime(2025, 3, 3, tzinfo=timezone.utc)
HOUR = 3600
HOURS = 48
SITE = "https://shop.example.com"
BEACON = "203.0.113.77"

BROWSERS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/133.0",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_3) Safari/604.1",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 14_7) Safari/605.1",
    "Mozilla/5.0 (X11; Linux x86_64; rv:135.0) Firefox/135.0",
]
# How many shoppers arrive in each hour of the day.
ARRIVALS = [6, 4, 3, 2, 2, 4, 9, 18, 30, 41, 46, 50, 55, 52, 47, 45, 48, 54, 62, 66, 58, 41, 24, 12]

dice = random.Random(2025)


class Request(NamedTuple):
    second: int
    client: str
    agent: str
    path: str
    size: int
    status: int = 200
    method: str = "GET"
    referrer: str = "-"

    def __str__(self) -> str:
        time = START + timedelta(seconds=self.second)
        return (
            f'{self.client} - - [{time:%d/%b/%Y:%H:%M:%S %z}] "{self.method} {self.path} HTTP/1.1" '
            f'{self.status} {self.size or "-"} "{self.referrer}" "{self.agent}"'
        )


def page_size() -> int:
    return int(dice.lognormvariate(9.4, 0.7))


def visit(second: int, client: str, pages: int) -> Iterator[Request]:
    agent = dice.choices(BROWSERS, weights=[9, 6, 3, 1])[0]
    yield Request(second, client, agent, "/", 18_204)
    for asset, size in ("/app.css", 41_877), ("/app.js", 212_530):
        cached = dice.random() < 0.4
        yield Request(
            second + 1, client, agent, asset, 0 if cached else size, 304 if cached else 200, referrer=SITE
        )
    for _ in range(pages):
        second += dice.randint(5, 90)
        item = int(dice.paretovariate(0.6))
        status, size = (200, page_size()) if item <= 900 else (404, 512)
        yield Request(second, client, agent, f"/item/{item}", size, status, referrer=SITE)
        if dice.random() < 0.12:
            yield Request(second + 4, client, agent, "/cart", 96, 302, "POST", SITE)


def shoppers() -> Iterator[Request]:
    for hour in range(HOURS):
        for _ in range(ARRIVALS[hour % 24]):
            if dice.random() < 0.3:
                client = f"198.51.100.{dice.randint(1, 254)}"
            else:
                client = f"2001:db8:{dice.randint(1, 0xFFF):x}::{dice.randint(1, 0xFF):x}"
            yield from visit(hour * HOUR + dice.randrange(HOUR), client, dice.randint(1, 9))


def staff() -> Iterator[Request]:
    for desk in range(10, 22):
        for hour in range(HOURS):
            if 8 <= hour % 24 < 18 and dice.random() < 0.85:
                second = hour * HOUR + dice.randrange(HOUR // 2)
                yield from visit(second, f"192.0.2.{desk}", dice.randint(2, 12))


def scrapers() -> Iterator[Request]:
    for client, hour, items in ("203.0.113.9", 14, 1400), ("203.0.113.140", 27, 900):
        for item in range(1, items + 1):
            status, size = (200, page_size()) if item <= 900 else (404, 512)
            yield Request(hour * HOUR + item * 3, client, "Scrapy/2.12", f"/item/{item}", size, status)


def beacon() -> Iterator[Request]:
    for hour in range(HOURS):
        second = hour * HOUR + dice.randint(900, 1500)
        yield Request(second, BEACON, BROWSERS[0], "/img/pixel.gif", 43)


def main() -> None:
    requests = sorted([*shoppers(), *staff(), *scrapers(), *beacon()])
    sys.stdout.writelines(f"{request}\n" for request in requests if request.second < HOURS * HOUR)


if __name__ == "__main__":
    main()
