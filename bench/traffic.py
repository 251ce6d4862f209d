#!/usr/bin/env python3
"""Send a steady stream of requests while a command runs, each on a new connection, and count those that fail.

Exits with 1 if any failed, and else as the command did.
"""

import argparse
import http.client
import subprocess
import sys
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Count:
    failed: int
    sent: int

    def __str__(self) -> str:
        return f"{self.failed} of {self.sent} requests failed"


def answers(url: str, host: str | None = None) -> bool:
    try:
        with DIRECT.open(urllib.request.Request(url, headers={"Host": host} if host else {}), timeout=5) as reply:
            return bool(reply.read())
    except (OSError, http.client.HTTPException):
        return False


def await_answer(url: str, host: str | None = None) -> None:
    deadline = time.monotonic() + 60
    while not answers(url, host):
        if time.monotonic() > deadline:
            raise SystemExit(f"{url} has not answered in a minute")
        time.sleep(0.2)


def during(url: str, work: Callable[[], object], host: str | None = None) -> Count:
    """The requests while `work` ran, and in the five seconds after."""
    outcomes: Counter[bool] = Counter()
    over = threading.Event()

    def send() -> None:
        while not over.wait(0.02):
            outcomes[answers(url, host)] += 1

    sender = threading.Thread(target=send)
    sender.start()
    try:
        work()
        time.sleep(5)
    finally:
        over.set()
        sender.join()
    return Count(outcomes[False], outcomes.total())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--host", help="the Host header, for an Ingress")
    parser.add_argument("command", nargs="+", help="write it after --")
    args = parser.parse_args()
    await_answer(args.url, args.host)
    statuses: list[int] = []
    count = during(args.url, lambda: statuses.append(subprocess.call(args.command)), args.host)
    print(count)
    return 1 if count.failed else statuses[0]


if __name__ == "__main__":
    sys.exit(main())
