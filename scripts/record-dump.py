#!/usr/bin/env python3
"""Makes examples/dump/shop.yaml again, from a real run on the dev cluster.

Run it after a release build and `eval "$(scripts/dev-cluster env)"`.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ASHORE = os.environ.get("ASHORE", str(ROOT / "target/release/ashore"))
os.environ["ASHORE_NO_REGISTRY_CHECK"] = "1"  # only the nodes can reach the dev cluster's registry
CRASH = "echo 'dial tcp 10.215.0.7:5432: connection refused' >&2; exit 1"


def ashore(line: str, folder: Path, status: int) -> None:
    argv = [ASHORE, *line.split(), "--context=lab", "--quiet"]
    done = subprocess.run(argv, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != status:
        raise SystemExit(f"ashore {line} exited with {done.returncode}:\n{done.stdout}")


def edit(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text().replace(old, new))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, apply = Path(scratch), "apply deploy/ --app shop"
        shutil.copytree(ROOT / "examples/shop/deploy", folder / "deploy")
        ashore(apply, folder, 0)
        edit(folder / "deploy/web.yaml", "key: password", "key: pasword")
        ashore(apply, folder, 1)
        edit(
            folder / "deploy/api.yaml",
            "          envFrom:",
            f'          command: [sh, -c, "{CRASH}"]\n          envFrom:',
        )
        ashore(apply, folder, 1)
        ashore(f"why -n shop --save {ROOT}/examples/dump/shop.yaml", folder, 1)


if __name__ == "__main__":
    main()
