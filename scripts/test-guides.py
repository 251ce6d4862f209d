#!/usr/bin/env python3
"""Runs the guides in docs/guides on the dev cluster, and checks that they print what they show.

Run it after `scripts/dev-cluster docker`. Each guide gets one bash process, which runs setup.md and then the guide.

- In a `console` block, a line that starts with `$ ` is a command. It goes on after a line that ends in a backslash.
- A command must exit with 0. If it ends in `# exits with N` it must exit with N, and otherwise, if its output shows
  `error[`, with anything but 0.
- The lines below a command must be printed in that order, though others may come between them. `...` is skipped.
- A block that follows `<!-- file: NAME -->` is written to that file.
- After a failure, the commands under the heading "Clean up" still run.
"""

import argparse
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GUIDES = ROOT / "docs/guides"
SETUP = GUIDES / "setup.md"
COMMAND_SECONDS = 300
CLEAN_UP = "## Clean up"
FILE = re.compile(r"<!-- file: (\S+) -->")
EXIT = re.compile(r"# exits with (\d+)$")
# What differs from run to run. Kubernetes makes the ends of names from these letters and digits.
RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?([.,]\d+)?Z?|\b\d\d:\d\d:\d\d\b", "TIME"),
        (r"\w{3} \w{3} +\d+ TIME \d{4}", "TIME"),
        (r"^\[ *[\d.ms ]+\]", "[DURATION]"),
        (r"\b(\d+(\.\d+)?(ms|s|m|h))+\b", "DURATION"),
        (rf"-{RANDOM}{{6,10}}-{RANDOM}{{5}}\b|-{RANDOM}{{5}}\b", "-POD"),
        (r"\b[0-9a-f]{7,64}\b", "DIGEST"),
        (r"(?<= )[A-Za-z_][\w.-]*@[\w.-]+(?= )", "USER@HOST"),
        (r"\b\d+\.\d+\.\d+\.\d+\b", "ADDRESS"),
        (r"\b[1-9]\d* of \d+ requests?\b", "SOME of N requests"),
        (r"\b[1-9]\d* requests?\b", "N requests"),
        (r"\s+", " "),
    ]
]
GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "dev" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "dev@shop.test" for role in ("AUTHOR", "COMMITTER")},
}


@dataclass
class Command:
    place: str
    text: str
    cleans_up: bool
    shown: list[str] = field(default_factory=list)


def parse(page: Path) -> list[Command]:
    commands: list[Command] = []
    lines = enumerate(page.read_text().splitlines(), 1)
    cleans_up = False
    file = None
    for number, line in lines:
        if line.startswith("## "):
            cleans_up = line == CLEAN_UP
        elif named := FILE.fullmatch(line):
            file = named[1]
        elif line.startswith("```"):
            block = []
            for numbered in lines:
                if numbered[1] == "```":
                    break
                block.append(numbered)
            else:
                raise SystemExit(f"{page.name}:{number}: the block is never closed")
            if file:
                content = shlex.quote("".join(f"{text}\n" for _, text in block))
                commands.append(Command(f"{page.name}:{number}", f"printf %s {content} > {file}", cleans_up))
                file = None
            elif line == "```console":
                commands += parse_console(page, block, cleans_up)
            elif any(text.startswith("$ ") for _, text in block):
                raise SystemExit(f"{page.name}:{number}: a block with `$ ` must be marked `console`")
    if not commands:
        raise SystemExit(f"{page.name} has no commands")
    return commands


def parse_console(page: Path, block: list[tuple[int, str]], cleans_up: bool) -> list[Command]:
    commands: list[Command] = []
    for number, line in block:
        if line.startswith("$ "):
            commands.append(Command(f"{page.name}:{number}", line[2:], cleans_up))
        elif not commands:
            raise SystemExit(f"{page.name}:{number}: output comes before any command")
        elif commands[-1].text.endswith("\\"):
            commands[-1].text += f"\n{line}"
        elif line.strip() not in ("", "..."):
            commands[-1].shown.append(line)
    return commands


def normalise(line: str) -> str:
    for pattern, replacement in VARYING:
        line = pattern.sub(replacement, line)
    return line.strip()


def find_fault(command: Command, status: int | None, output: str) -> str | None:
    if status is None:
        return f"it ended the shell, or took more than {COMMAND_SECONDS} s"
    if stated := EXIT.search(command.text):
        if status != int(stated[1]):
            return f"it exited with {status}, not {stated[1]}"
    elif any("error[" in line for line in command.shown):
        if status == 0:
            return "it exited with 0, though the guide shows an error"
    elif status != 0:
        return f"it exited with {status}"
    printed = map(normalise, output.splitlines())
    for line in command.shown:
        if normalise(line) not in printed:  # consumes the lines up to the match, which checks the order
            return f"this line is missing, or out of order:\n{line}"
    return None


class Shell:
    """One bash process, which keeps its folder, variables and background jobs from one command to the next."""

    def __init__(self, folder: Path, ashore: Path) -> None:
        self.folder = folder
        self.count = 0
        (folder / "bin").mkdir()
        (folder / "bin/ashore").symlink_to(ashore)
        # With no variables of CI, Ashore prints what it does for a reader.
        env = {name: value for name, value in os.environ.items() if not re.match("CI$|CI_|GITHUB_|GIT", name)}
        env |= GIT_ENV | {"PATH": f"{folder}/bin:{env['PATH']}", "TMPDIR": str(folder), "NO_COLOR": "1"}
        self.bash = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            cwd=ROOT,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def run(self, command: Command) -> tuple[int | None, str]:
        """Gives the exit status, or None if there was none in time, and all that the command printed."""
        assert self.bash.stdin and self.bash.stdout
        self.count += 1
        output = self.folder / f"output-{self.count}"
        line = f"eval {shlex.quote(command.text)} </dev/null &>{shlex.quote(str(output))}; echo $?\n"
        self.bash.stdin.write(line.encode())
        deadline = time.monotonic() + COMMAND_SECONDS
        answer = b""
        while time.monotonic() < deadline and self.bash.poll() is None:
            if select.select([self.bash.stdout], [], [], 0.2)[0]:
                answer = self.bash.stdout.readline()
                break
        return int(answer) if answer else None, output.read_text(errors="replace") if output.exists() else ""

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.bash.pid, signal.SIGKILL)
        self.bash.wait()


def run_commands(commands: list[Command], ashore: Path, log: list[str]) -> str | None:
    """Runs the commands in a new shell, up to the first that is not as shown, and says what was wrong with it."""
    with tempfile.TemporaryDirectory(prefix="ashore-guide-") as folder:
        shell = Shell(Path(folder), ashore)
        try:
            for command in commands:
                started = time.monotonic()
                status, output = shell.run(command)
                log.append(f"$ {command.text}\n{output}[status {status}, {time.monotonic() - started:.0f} s]")
                if fault := find_fault(command, status, output):
                    return f"{command.place}: $ {command.text}\n{fault}\nIt printed:\n{output}"
        finally:
            shell.close()
    return None


def test(page: Path, ashore: Path, verbose: bool) -> bool:
    started = time.monotonic()
    setup, commands = parse(SETUP), parse(page)
    log: list[str] = []
    fault = run_commands(setup + commands, ashore, log)
    if fault and len(log) > len(setup):
        # One command at a time, since what a failed guide never made cannot be removed.
        for command in commands:
            if command.cleans_up:
                run_commands([*setup, command], ashore, [])
    verdict = f"{'FAILED' if fault else 'ok':6} {page.stem} ({time.monotonic() - started:.0f} s)"
    print("\n".join([verdict, *(log if verbose else []), *([fault] if fault else [])]), flush=True)
    return fault is None


def main() -> int:
    pages = {page.stem: page for page in sorted(GUIDES.glob("*.md")) if page != SETUP}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ashore", type=Path, default=ROOT / "target/release/ashore", help="the binary to test")
    parser.add_argument("--verbose", action="store_true", help="show every command, with all that it printed")
    parser.add_argument("guides", nargs="*", metavar="GUIDE", help=f"{', '.join(pages)} (default: all)")
    args = parser.parse_args()
    ashore = args.ashore.resolve()
    if not os.access(ashore, os.X_OK):
        parser.error(f"{ashore} is not a program")
    names = list(dict.fromkeys(Path(name).stem for name in args.guides)) or list(pages)
    for name in names:
        if name not in pages:
            parser.error(f"there is no guide named {name}")
    with ThreadPoolExecutor(len(names)) as pool:
        passed = list(pool.map(lambda name: test(pages[name], ashore, args.verbose), names))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
