#!/usr/bin/env python3
"""Build each incident on the dev cluster with kubectl, and score whether `ashore why` names its root cause first.

tests/incidents/README.md gives the format of a case. Exits with 0 if every case passes, live and from its dump.
"""

import base64
import gzip
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import lab
from lab import Object

INCIDENTS = lab.ROOT / "tests/incidents"
WHY_TIMEOUT_S = 60
RECORDED_NAMESPACE = "incident"
# The annotation that holds a pod's program would be half of a recording. A checksum still tells two programs apart.
ENCODED_PROGRAM = re.compile(r"H4sI[A-Za-z0-9+/=]{200,}")
SAYS = ("object", "container", "cause", "evidence", "changed", "fix")
CLUSTER_WIDE = "apiservices,validatingwebhookconfigurations,mutatingwebhookconfigurations,ingressclasses,clusterroles,clusterrolebindings"


@dataclass
class Answer:
    status: int
    seconds: float
    stdout: str
    stderr: str

    @property
    def findings(self) -> list[Object] | None:
        try:
            return list(json.loads(self.stdout).get("findings", []))
        except (ValueError, AttributeError):
            return None


@dataclass
class Score:
    name: str
    broken: bool
    built: bool = False
    named: bool = False
    """Whether the first finding holds every word of `mentions`, whatever its code."""
    seconds: float = 0
    faults: list[str] = field(default_factory=list)
    said: str = ""


def set_up(case: Path, namespace: str) -> str | None:
    """What the script printed, if it failed."""
    steps = 'source "$0"; source ./setup.sh; await are_observed'
    script = ["bash", "-euo", "pipefail", "-c", steps, str(INCIDENTS / "lib.sh")]
    # A file and not a pipe, since a node that the case adds outlives the script.
    with tempfile.TemporaryFile("w+") as said:
        env = os.environ | {"NS": namespace}
        ran = subprocess.run(
            script, cwd=case, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=said, check=False
        )
        said.seek(0)
        return (said.read().strip() or f"exit status {ran.returncode}") if ran.returncode else None


def removals(case: Path, namespace: str) -> list[list[str]]:
    has_gateway = re.search(r"^(\S+=\S+ )?gateway ", (case / "setup.sh").read_text(), re.MULTILINE)
    kinds = CLUSTER_WIDE + (",gatewayclasses" if has_gateway else "")
    return [
        ["kubectl", "delete", kinds, "-l", f"incident={namespace}", "--wait=false"],
        ["kubectl", "delete", "namespace", namespace, f"{namespace}-x", "--ignore-not-found", "--wait=false"],
    ]


def tear_down(case: Path, namespace: str) -> None:
    for removal in removals(case, namespace):
        ran = subprocess.run(removal, check=False, capture_output=True, text=True)
        if ran.returncode:
            print(f"{case.name}: {' '.join(removal)}: {ran.stderr.strip()}", file=sys.stderr)


def why(ashore: str, *words: str | Path) -> Answer:
    start = time.monotonic()
    argv = ["timeout", str(WHY_TIMEOUT_S), ashore, "why", *map(str, words), "--json"]
    ran = subprocess.run(argv, check=False, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return Answer(ran.returncode, time.monotonic() - start, ran.stdout, ran.stderr)


def strings(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif value is not None:
        yield str(value)


def holds(finding: Object, word: str) -> bool:
    return any(word.lower() in text.lower() for text in strings([finding.get(key) for key in SAYS]))


def effects(item: Object) -> Iterator[str]:
    for effect in item.get("effects", []):
        yield effect["object"]
        yield from effects(effect)


def leaks(text: str, expect: Object) -> list[str]:
    hidden = expect.get("hidden", [])
    return [f"leaks {value}" for value in hidden if value in text or base64.b64encode(value.encode()).decode() in text]


def judge(answer: Answer, expect: Object) -> list[str]:
    findings, faults = answer.findings, leaks(answer.stdout + answer.stderr, expect)
    if findings is None:
        return [*faults, f"no report, exit status {answer.status}"]
    if "code" not in expect:
        faults += [f"false alarm: {finding['code']} on {finding.get('object')}" for finding in findings]
        return faults or ([f"exit status {answer.status}"] if answer.status else [])
    if not findings:
        return [*faults, f"no finding, wanted {expect['code']}"]
    first, severity = findings[0], expect.get("severity", "error")
    if first["code"] != expect["code"]:
        return [*faults, f"{first['code']} on {first.get('object')} is first, wanted {expect['code']}"]
    faults += [f"never says {word!r}" for word in expect["mentions"] if not holds(first, word)]
    faults += [f"says {word!r}" for word in expect.get("lacks", []) if holds(first, word)]
    faults += [f"{name} is no effect" for name in expect.get("effects", []) if name not in effects(first)]
    if first["severity"] != severity:
        faults.append(f"{first['severity']}, wanted {severity}")
    if answer.status != (1 if severity == "error" else 0):
        faults.append(f"exit status {answer.status}")
    return faults


def record(case: Path, dump: Path, namespace: str) -> None:
    text = json.dumps(json.loads(dump.read_text()), separators=(",", ":")).replace(namespace, RECORDED_NAMESPACE)
    text = ENCODED_PROGRAM.sub(lambda program: f"program-{zlib.crc32(program[0].encode()):08x}", text)
    (case / "dump.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def score(ashore: str, case: Path, records: bool) -> Score:
    start, namespace = time.monotonic(), lab.new_namespace("incident")
    with tempfile.TemporaryDirectory() as scratch:
        dump = Path(scratch) / "dump.json"
        try:
            expect = json.loads((case / "expect.json").read_text().replace("$NS", namespace))
            result, words = Score(case.name, "code" in expect), [*expect.get("words", []), "-n", namespace]
            if failure := set_up(case, namespace):
                print(f"SETUP {case.name:32} {failure}", flush=True)
                return result
            live = why(ashore, *words, "--save", dump)
        finally:
            tear_down(case, namespace)
        result.built, result.seconds, result.said = True, live.seconds, live.stdout + live.stderr
        result.faults = judge(live, expect)
        if result.broken and live.findings:
            result.named = all(holds(live.findings[0], word) for word in expect["mentions"])
        if dump.exists():
            saved = why(ashore, *words, "--dump", dump)
            faults = leaks(dump.read_text(), expect) + judge(saved, expect)
            if only_there := [f"dump: {fault}" for fault in faults if fault not in result.faults]:
                result.faults += only_there
                result.said += f"--- from the dump\n{saved.stdout}{saved.stderr}"
            if records and not result.faults:
                record(case, dump, namespace)
        else:
            result.faults.append("no dump was saved")
    verdict, took = "FAIL" if result.faults else "ok", time.monotonic() - start
    print(f"{verdict:5} {case.name:32} {took:3.0f}s, why {live.seconds:4.1f}s  {'; '.join(result.faults)}", flush=True)
    return result


def stage(case: Path) -> int:
    namespace = lab.new_namespace("incident")
    if failure := set_up(case, namespace):
        print(failure, file=sys.stderr)
    print("to remove it:", "; ".join(map(" ".join, removals(case, namespace))), file=sys.stderr)
    print(namespace)
    return bool(failure)


def choose(folder: Path, names: list[str]) -> list[Path]:
    """A word that is a case's whole name means that case alone."""
    cases = sorted(path.parent for path in folder.glob("*/expect.json"))
    chosen: set[Path] = set()
    for word in names or [""]:
        found = [case for case in cases if case.name == word] or [case for case in cases if word in case.name]
        if not found:
            raise SystemExit(f"no case in {folder} has {word!r} in its name")
        chosen.update(found)
    return sorted(chosen)


def main() -> int:
    parser = lab.arguments(__doc__)
    parser.add_argument("--cases", type=Path, default=INCIDENTS)
    parser.add_argument("--jobs", type=int, default=6)
    parser.add_argument("--verbose", action="store_true", help="print the report where a case fails")
    parser.add_argument("--record", action="store_true", help="keep the dump of each case that passes, for replays")
    parser.add_argument("--stage", action="store_true", help="set one case up, print its namespace and leave it")
    parser.add_argument("names", nargs="*", help="cases, or parts of their names")
    args = parser.parse_args()
    lab.kubeconfig()
    cases = choose(args.cases, args.names)
    if args.stage:
        if len(cases) != 1:
            parser.error(f"--stage takes one case, and {len(cases)} match")
        return stage(cases[0])
    with ThreadPoolExecutor(args.jobs) as pool:
        scores = list(pool.map(lambda case: score(args.ashore, case, args.record), cases))
    for failed in (s for s in scores if s.faults and args.verbose):
        print(f"\n--- {failed.name}\n{failed.said}")
    built, unbuilt = [s for s in scores if s.built], [s.name for s in scores if not s.built]
    broken, good = [s for s in built if s.broken], [s for s in built if not s.broken]
    print(
        f"root cause first {sum(not s.faults for s in broken)}/{len(broken)}"
        + f" (by mentions alone {sum(s.named for s in broken)}); quiet {sum(not s.faults for s in good)}/{len(good)}"
        + (f"; median why {statistics.median(s.seconds for s in built):.2f}s" if built else "")
        + (f"; not set up: {' '.join(unbuilt)}" if unbuilt else "")
    )
    return bool(unbuilt) or any(s.faults for s in scores)


if __name__ == "__main__":
    sys.exit(main())
