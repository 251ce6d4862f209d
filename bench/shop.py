#!/usr/bin/env python3
"""Seconds and failed requests for the real shop: as a chart beside Helm, and as a project beside `docker compose up`."""

import os
import subprocess
import time
from collections.abc import Callable
from functools import partial

import lab
import traffic

SHOP = lab.ROOT / "examples/shop"
PORT = "18001"


def run(argv: list[str], version: int) -> float:
    env = {**os.environ, "PORT": PORT, "IMAGE": f"registry.lab:5000/shop:{version}"}
    start = time.monotonic()
    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{argv[0]} exited with {done.returncode}: {done.stderr[-500:]}")
    return time.monotonic() - start


def race(tool: str, deploy: Callable[[int], list[str]], url: str, host: str | None = None) -> None:
    seconds = [run(deploy(1), 1)]
    traffic.await_answer(url, host)
    seconds.append(run(deploy(1), 1))
    count = traffic.during(url, lambda: seconds.append(run(deploy(2), 2)), host)
    create, unchanged, upgrade = seconds
    print(f"{tool:20} create {create:5.1f}s  unchanged {unchanged:5.2f}s  upgrade {upgrade:5.1f}s, {count}", flush=True)


def with_values(argv: list[str], namespace: str, version: int) -> list[str]:
    return [*argv, "-n", namespace, "--set-string", f"image.tag={version},ingress.host={namespace}.test"]


def main() -> None:
    ashore = lab.arguments(__doc__).parse_args().ashore
    lab.kubeconfig()
    chart, file = str(SHOP / "chart"), str(SHOP / "compose.yaml")
    for tool, argv in {
        "ashore, chart": [ashore, "apply", chart, "--app", "shop"],
        "helm --wait": ["helm", "upgrade", "--install", "shop", chart, "--wait"],
    }.items():
        namespace = lab.new_namespace("bench")
        try:
            race(tool, partial(with_values, argv, namespace), f"http://{lab.NODE}/", f"{namespace}.test")
        finally:
            lab.kubectl("delete", "namespace", namespace)

    compose = ["docker", "compose", "-p", "bench", "-f", file]
    for tool, argv in {
        "compose up --wait": [*compose, "up", "--detach", "--wait"],
        "ashore, Compose": [ashore, "apply", file, "--app", "bench"],
    }.items():
        try:
            race(tool, partial(lambda argv, _: argv, argv), f"http://{lab.NODE}:{PORT}/")
        finally:
            run([ashore, "delete", file, "--app", "bench", "--yes", "--delete-data"], 2)


if __name__ == "__main__":
    main()
