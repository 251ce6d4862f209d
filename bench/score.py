#!/usr/bin/env python3
"""Deploy each scenario to the dev cluster with one tool, and score what the tool says and how soon.

tests/scenarios/README.md gives the format of a case. Exits with 0 if every case passes.
With --plan, it counts instead the cases that `ashore plan --strict` flags before anything is deployed.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import lab
from lab import Object, kubectl

TIMEOUT_S = 90
ENDS_BETWEEN_S = {
    "at-once": (0, 20),
    "after-short-grace": (3, 45),
    "after-grace": (25, 70),
    "at-timeout": (TIMEOUT_S - 5, TIMEOUT_S + 10),
}
FOUND_OFFLINE = ("invalid-manifest", "image-name-invalid")  # these may exit 2
PEERS = ("kubectl", "helm")
KUBECTL_DEPLOY = f"""
names=$(kubectl -n "$1" apply --server-side -f "$2" -o name) || exit
for name in $names; do case $name in
  deployment*|statefulset*|daemonset*) kubectl -n "$1" rollout status "$name" --timeout={TIMEOUT_S}s || exit;;
  job*) [ "$(kubectl -n "$1" get "$name" -o jsonpath={{.spec.suspend}})" = true ] ||
    kubectl -n "$1" wait --for=condition=Complete "$name" --timeout={TIMEOUT_S}s || exit;;
esac; done"""


@dataclass
class Run:
    status: int
    seconds: float
    stdout: str
    stderr: list[tuple[float, str]]

    @property
    def text(self) -> str:
        return self.stdout + "".join(line for _, line in self.stderr)


@dataclass
class Score:
    name: str
    broken: bool
    run: Run
    faults: list[str]
    named_after_s: float | None


def command(tool: str, manifest: Path, namespace: str, scratch: Path, wait: bool) -> list[str]:
    if tool == "kubectl":
        if wait:
            return ["bash", "-c", KUBECTL_DEPLOY, "-", namespace, str(manifest)]
        return ["kubectl", "-n", namespace, "apply", "--server-side", "-f", str(manifest)]
    if tool == "helm":
        (scratch / "templates").mkdir(exist_ok=True)
        (scratch / "Chart.yaml").write_text("{apiVersion: v2, name: case, version: 1.0.0}")
        shutil.copy(manifest, scratch / "templates/all.yaml")
        waiting = ["--wait", "--wait-for-jobs", f"--timeout={TIMEOUT_S}s"] if wait else []
        return ["helm", "-n", namespace, "upgrade", "--install", "case", str(scratch), *waiting]
    waiting = ["--timeout", f"{TIMEOUT_S}s"] if wait else ["--no-wait"]
    return [tool, "apply", str(manifest), "--app", "case", "-n", namespace, "--json", *waiting]


def timed(argv: list[str]) -> Run:
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as stdout:
        child = subprocess.Popen(
            ["timeout", str(TIMEOUT_S * 2), *argv], stdout=stdout, stderr=subprocess.PIPE, text=True
        )
        assert child.stderr
        stderr = [(time.monotonic() - start, line) for line in child.stderr]
        status = child.wait()
        stdout.seek(0)
        return Run(status, time.monotonic() - start, stdout.read(), stderr)


def deploy(tool: str, case: Path, expect: Object, plan: bool = False) -> Run:
    namespace = lab.new_namespace("case")
    later = threading.Timer(expect.get("later_s", 0), kubectl, ["-n", namespace, "apply", "-f", case / "later.yaml"])
    try:
        for key, value in expect.get("namespace_labels", {}).items():
            kubectl("label", "namespace", namespace, f"{key}={value}")
        with tempfile.TemporaryDirectory() as scratch:
            if (case / "before.yaml").exists():
                before = (case / "before.yaml").read_text()
                setter = "kubectl" if before.count("kind: ") == before.count("kind: ResourceQuota") else tool
                setup = timed(command(setter, case / "before.yaml", namespace, Path(scratch), wait=False))
                if setup.status:
                    raise SystemExit(f"{case.name}: before.yaml did not apply:\n{setup.text}")
                time.sleep(8)
            if plan:
                return timed([tool, "plan", str(case / "deploy.yaml"), "--app", "case", "-n", namespace, "--strict"])
            if "later_s" in expect:
                later.start()
            return timed(command(tool, case / "deploy.yaml", namespace, Path(scratch), wait=True))
    finally:
        later.cancel()
        kubectl("delete", "namespace", namespace, "--wait=false")


def report_faults(run: Run, expect: Object) -> list[str]:
    try:
        errors = [f for f in json.loads(run.stdout)["findings"] if f["severity"] == "error"]
    except (ValueError, KeyError, TypeError):
        return ["stdout is not a report"]
    codes, wanted = sorted({f["code"] for f in errors}), [expect["code"]] if "code" in expect else []
    if codes != wanted:
        return [f"errors {codes}, wanted {wanted}"]
    if not errors:
        return []
    said = json.dumps([[f.get(key) for key in ("cause", "container", "evidence", "fix")] for f in errors]).lower()
    faults = [f"finding lacks {word!r}" for word in expect["mentions"] if word.lower() not in said]
    if not errors[0].get("fix"):
        faults.append("no fix")
    if run.status not in ((1, 2) if expect["code"] in FOUND_OFFLINE else (1,)):
        faults.append(f"exit status {run.status}")
    if run.seconds < ENDS_BETWEEN_S[expect["ends"]][0]:
        faults.append(f"too hasty for {expect['ends']}")
    if "line" in expect and (errors[0].get("source") or {}).get("line") != expect["line"]:
        faults.append(f"source is not line {expect['line']}")
    return faults


def score(tool: str, case: Path) -> Score:
    expect = json.loads((case / "expect.json").read_text())
    run, broken = deploy(tool, case, expect), "code" in expect
    faults = [f"leaks {value}" for value in expect.get("hidden", []) if value in run.text]
    if (run.status != 0) != broken:
        faults.append("false success" if broken else "false alarm")
    if tool not in PEERS:
        faults += report_faults(run, expect)
    named_after_s = None
    if broken:
        unsaid = [word for word in expect["mentions"] if word.lower() not in run.text.lower()]
        if unsaid:
            faults.append(f"never says {unsaid}")
        elif run.status:
            named_after_s = next((at for at, line in run.stderr if expect["code"] in line), run.seconds)
        if run.seconds > ENDS_BETWEEN_S[expect["ends"]][1]:
            faults.append(f"too slow for {expect['ends']}")
    result = Score(case.name, broken, run, faults, named_after_s)
    print(f"{'FAIL' if faults else 'ok  '} {case.name:26} {run.seconds:5.1f}s  {'; '.join(faults)}", flush=True)
    return result


def foresee(tool: str, case: Path) -> tuple[bool, bool]:
    """Whether the case is broken, and whether a plan flags it (a broken one, with the right code)."""
    expect = json.loads((case / "expect.json").read_text())
    run = deploy(tool, case, expect, plan=True)
    return "code" in expect, run.status != 0 and expect.get("code", "") in run.text


def main() -> int:
    parser = lab.arguments(__doc__)
    parser.add_argument("--peer", choices=PEERS, help="score this in place of Ashore")
    parser.add_argument("--plan", action="store_true")
    parser.add_argument("--cases", type=Path, default=lab.ROOT / "tests/scenarios")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--verbose", action="store_true", help="print what the tool said where a case fails")
    parser.add_argument("names", nargs="*")
    args = parser.parse_args()
    lab.kubeconfig()
    tool = args.peer or args.ashore
    cases = [args.cases / name for name in args.names] or sorted(filter(Path.is_dir, args.cases.iterdir()))
    if args.plan:
        with ThreadPoolExecutor(args.jobs) as pool:
            plans = list(pool.map(lambda case: foresee(args.ashore, case), cases))
        for sort, wanted in (("broken", True), ("good", False)):
            flagged = [case.name for case, plan in zip(cases, plans, strict=True) if plan == (wanted, True)]
            print(
                f"{len(flagged)}/{sum(is_broken == wanted for is_broken, _ in plans)} {sort} cases flagged:", *flagged
            )
        return 0
    with ThreadPoolExecutor(args.jobs) as pool:
        scores = list(pool.map(lambda case: score(tool, case), cases))
    for failed in (s for s in scores if s.faults and args.verbose):
        print(f"\n--- {failed.name}\n{failed.run.text}")
    broken, good = [s for s in scores if s.broken], [s for s in scores if not s.broken]
    named = [s.named_after_s for s in broken if s.named_after_s is not None]
    print(
        f"{sum(not s.faults for s in scores)}/{len(scores)} pass; cause named {len(named)}/{len(broken)}"
        + (f" (median {statistics.median(named):.1f}s)" if named else "")
        + (f"; median exit {statistics.median(s.run.seconds for s in broken):.0f}s" if broken else "")
        + f"; false success {sum(s.run.status == 0 for s in broken)}; false alarm {sum(s.run.status != 0 for s in good)}/{len(good)}"
    )
    return any(s.faults for s in scores)


if __name__ == "__main__":
    sys.exit(main())
