"""A steady stream of requests, each on a new connection."""

import http.client
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def answers(url: str) -> bool:
    try:
        with DIRECT.open(url, timeout=5) as reply:
            return bool(reply.read())
    except (OSError, http.client.HTTPException):
        return False


def await_answer(url: str) -> None:
    deadline = time.monotonic() + 60
    while not answers(url):
        if time.monotonic() > deadline:
            raise SystemExit(f"{url} has not answered in a minute")
        time.sleep(0.2)


def during(url: str, work: Callable[[], object]) -> str:
    """How many requests failed while `work` ran, and in the five seconds after."""
    outcomes: Counter[bool] = Counter()
    over = threading.Event()

    def send() -> None:
        while not over.wait(0.02):
            outcomes[answers(url)] += 1

    sender = threading.Thread(target=send)
    sender.start()
    try:
        work()
        time.sleep(5)
    finally:
        over.set()
        sender.join()
    return f"{outcomes[False]} of {outcomes.total()} requests failed"
