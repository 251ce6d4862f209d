#!/usr/bin/env python3
"""Releases that are Ready and broken, and good ones that are noisy, under traffic, beside kubectl and Helm.

broken  how many fail, and how many of those with their cause in the first error
noisy   how many good rollouts fail, and how long they take
canary  how many users' requests fail: with --canary, with --replay, and in a plain rollout that is undone after a minute
"""

import http.client
import itertools
import json
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import lab
import releases
from releases import BROKEN, FOR_CANARIES, NOISY, Release

TOOLS = ["ashore", "kubectl", "helm"]
REQUESTS_A_SECOND = 15
# The old pods serve for this long before a deploy.
BASELINE_SECONDS = 6


class Site:
    """One app in a namespace of its own, deployed with one tool."""

    def __init__(self, tool: str, ashore: str, folder: Path) -> None:
        self.tool, self.ashore, self.folder = tool, ashore, folder
        self.namespace = lab.new_namespace("bench")
        self.report: lab.Object = {}
        (folder / "templates").mkdir()
        (folder / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")

    def deploy(self, release: Release, *flags: str) -> bool:
        objects, file = releases.manifests(release, f"{self.namespace}.test"), self.folder / "templates/all.yaml"
        file.write_text("\n---\n".join(json.dumps(own, indent=1) for own in objects))
        workloads = [f"deployment/{own['metadata']['name']}" for own in objects if own["kind"] == "Deployment"]
        commands = {
            "ashore": [[self.ashore, "apply", str(file), "--app", "app", "--json", "--prune-all", *flags]],
            "helm": [["helm", "upgrade", "--install", "app", str(self.folder), "--wait", "--timeout", "2m"]],
            "kubectl": [
                ["kubectl", "apply", "-f", str(file)],
                ["kubectl", "rollout", "status", *workloads, "--timeout=2m"],
            ],
        }
        for command in commands[self.tool]:
            done = subprocess.run([*command, "-n", self.namespace], capture_output=True, text=True, check=False)
            self.report = json.loads(done.stdout) if self.tool == "ashore" else {"findings": [done.stderr]}
            if done.returncode:
                return False
        return True

    def install(self, release: Release) -> None:
        if not self.deploy(release):
            raise SystemExit(f"the good release did not deploy: {self.report['findings']}")

    def ask(self, method: str, path: str) -> int:
        connection = http.client.HTTPConnection(lab.NODE, timeout=5)
        try:
            connection.request(method, path, headers={"Host": f"{self.namespace}.test"})
            return connection.getresponse().status
        except (OSError, http.client.HTTPException):
            return 599
        finally:
            connection.close()

    @contextmanager
    def traffic(self) -> Iterator[Counter[bool]]:
        """Counts, by whether they succeed, the requests from the end of the baseline."""
        deadline = time.monotonic() + 60
        while self.ask("GET", "/healthz") != 200 and time.monotonic() < deadline:
            time.sleep(0.2)
        outcomes: Counter[bool] = Counter()
        over = threading.Event()

        def ask(request: tuple[str, str]) -> None:
            outcomes.update([self.ask(*request) < 400])

        def send() -> None:
            with ThreadPoolExecutor(8) as senders:
                for request in itertools.cycle(releases.REQUESTS):
                    if over.wait(1 / REQUESTS_A_SECOND):
                        senders.shutdown(cancel_futures=True)
                        return
                    senders.submit(ask, request)

        sender = threading.Thread(target=send)
        sender.start()
        try:
            time.sleep(BASELINE_SECONDS)
            outcomes.clear()
            yield outcomes
        finally:
            over.set()
            sender.join()

    def first_error(self) -> str:
        errors = [own for own in self.report["findings"] if own["severity"] == "error"]
        return " | ".join([f"[{errors[0]['code']}] {errors[0]['cause']}", *errors[0]["evidence"]]) if errors else ""


class Bench:
    def __init__(self, ashore: str, at_once: int) -> None:
        self.ashore, self.at_once = ashore, at_once

    @contextmanager
    def site(self, tool: str) -> Iterator[Site]:
        with tempfile.TemporaryDirectory() as folder:
            site = Site(tool, self.ashore, Path(folder))
            try:
                yield site
            finally:
                lab.kubectl("delete", "namespace", site.namespace, "--wait=false")

    def each(self, run: Callable[[str], list[float]], names: list[str]) -> list[list[float]]:
        with ThreadPoolExecutor(self.at_once) as pool:
            return list(pool.map(run, names))

    def broken(self, tool: str, names: list[str]) -> None:
        def run(name: str) -> list[float]:
            case = BROKEN[name]
            with self.site(tool) as site:
                site.install(case.before)
                with site.traffic() if case.has_traffic else nullcontext():
                    start = time.monotonic()
                    has_failed = not site.deploy(case.after, "--rollback-on-failure")
                    seconds = time.monotonic() - start
                if tool != "ashore":
                    return [has_failed, has_failed and case.cause in site.report["findings"][0], seconds]
                is_right = case.cause in site.first_error() and ("rolledBackTo" in site.report) != case.stays
                print(
                    f"  {'ok  ' if is_right else 'MISS'} {name:28} {seconds:4.0f}s {site.first_error()[:230]}",
                    flush=True,
                )
                return [has_failed, is_right, seconds]

        failed, right, _ = (sum(column) for column in zip(*self.each(run, names), strict=True))
        print(f"{tool:8} {failed:.0f} of {len(names)} broken releases failed, {right:.0f} with their cause", flush=True)

    def noisy(self, tool: str, names: list[str], rollouts: int) -> None:
        seconds: list[float] = []

        def run(name: str) -> list[float]:
            alarms = 0
            with self.site(tool) as site:
                site.install(releases.at_version(NOISY[name], 0))
                with site.traffic():
                    for version in range(1, rollouts + 1):
                        start = time.monotonic()
                        if not site.deploy(releases.at_version(NOISY[name], version)):
                            alarms += 1
                            print(f"  ALARM {name}: {site.report['findings']}", flush=True)
                        seconds.append(time.monotonic() - start)
            return [alarms]

        alarms = sum(alarms for (alarms,) in self.each(run, names))
        times = f"median {statistics.median(seconds):.1f}s, longest {max(seconds):.1f}s"
        print(f"{tool:8} {alarms:.0f} false alarms in {len(seconds)} good rollouts; {times}", flush=True)

    def canary(self, names: list[str]) -> None:
        def run(job: str) -> list[float]:
            name, *flags = job.split()
            case = BROKEN[name]
            before, after = (replace(own, web=replace(own.web, replicas=3)) for own in (case.before, case.after))
            with self.site("ashore" if flags else "kubectl") as site:
                site.install(before)
                with site.traffic() as outcomes:
                    start = time.monotonic()
                    if site.deploy(after, *flags) == bool(flags):
                        raise SystemExit(f"{job} did not end as it should: {site.report['findings']}")
                    if not flags:
                        time.sleep(max(0, start + 60 - time.monotonic()))
                        site.install(before)
                    time.sleep(5)
            return [outcomes[False], outcomes.total()]

        for flags in ["", "--canary 1m", "--canary 1m --replay"]:
            counts = self.each(run, [f"{name} {flags}" for name in names])
            failed, sent = (sum(column) for column in zip(*counts, strict=True))
            print(
                f"{flags or 'kubectl, undone after a minute':32} {failed:.0f} of {sent:.0f} requests failed", flush=True
            )


def main() -> None:
    parser = lab.arguments(__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="[default: all three]")
    parser.add_argument("--tool", action="append", choices=TOOLS)
    parser.add_argument("--only", action="append", metavar="CASE")
    parser.add_argument("--rollouts", type=int, default=10, help="of each noisy program")
    parser.add_argument("--at-once", type=int, default=5)
    args = parser.parse_args()
    lab.kubeconfig()
    bench, parts = Bench(args.ashore, args.at_once), args.parts or ["broken", "noisy", "canary"]
    broken, noisy, canaries = (
        [name for name in own if name in (args.only or own)] for own in (BROKEN, NOISY, FOR_CANARIES)
    )
    for tool in args.tool or TOOLS:
        if "broken" in parts and broken:
            bench.broken(tool, broken)
        if "noisy" in parts and noisy:
            bench.noisy(tool, noisy, args.rollouts)
    if "canary" in parts and canaries:
        bench.canary(canaries)


if __name__ == "__main__":
    main()
