#!/usr/bin/env python3
"""Runs real programs into trouble, and keeps their logs in tests/logs as a kubelet would give them.

    scripts/record-logs.py [WORD...]    all of them, or the groups with one of these words in their name

Needs root, and the image layers that `scripts/dev-cluster docker` builds. It needs no cluster:
the programs run in namespaces of their own, whose only network is the loopback device.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("LAB_TOOLS", "/var/cache/lab/any")).parent
HOSTS = {"db": "10.96.0.5", "cache": "10.96.0.6", "api": "10.96.0.7"}
PATH = "/usr/lib/postgresql/15/bin:/usr/sbin:/usr/bin:/bin"
DATABASE = "postgres://shop:right@db/shop"
TAIL = 400
FLAKY = """
import itertools, time, flask
app, turn = flask.Flask("flaky"), itertools.count(1)
@app.get("/healthz")
def health(): return "ok"
@app.get("/items/<int:number>")
def item(number): return {"a": 1}["price"] if next(turn) % 25 == 0 else "ok"
@app.get("/cart")
def cart(): return {"a": 1}["total"]
@app.get("/slow")
def slow(): time.sleep(60)
"""


class Program:
    def __init__(self, line: str, user: int = 0, **variables: str) -> None:
        self.lines: list[str] = []
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", f"exec {line}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            user=user,
            cwd="/app",
            env={"PATH": PATH, "PYTHONUNBUFFERED": "1", **variables},
        )
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self) -> None:
        for line in self.process.stdout or []:
            self.lines.append(f"{datetime.now(UTC):%FT%T.%fZ} {line}")

    def keep(self, name: str) -> None:
        time.sleep(1)
        with open(os.open(f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644, dir_fd=LOGS), "w") as file:
            file.writelines(self.lines[-TAIL:])
        print(name, flush=True)

    def ended(self) -> "Program":
        self.process.wait()
        self.reader.join()
        return self

    def kill_a_worker(self) -> None:
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        wait_for(lambda: bool(children.read_text()))
        os.kill(int(children.read_text().split()[0]), signal.SIGKILL)
        time.sleep(3)


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(port: int, line: str, user: int = 0, **variables: str) -> Iterator[Program]:
    program = Program(line, user, **variables)
    wait_for(lambda: is_open(port) or program.process.poll() is not None)
    assert is_open(port), "".join(program.lines)
    yield program
    program.process.terminate()
    program.ended()


def get(path: str, times: int = 6, port: int = 8000, agent: str = "curl/8") -> None:
    for _ in range(times):
        with suppress(OSError):
            urllib.request.urlopen(urllib.request.Request(f"http://api:{port}{path}", headers={"User-Agent": agent}))


def shop(name: str, path: str, database: str = DATABASE, cache: str = "redis://cache") -> None:
    with serving(8000, "gunicorn shop:app", DATABASE_URL=database, CACHE_URL=cache) as app:
        get(path)
        get("/healthz", 15, agent="kube-probe/1.34")
        app.keep(name)


def sql(statement: str) -> None:
    Program(f'psql -h /tmp -U postgres shop -c "{statement}"').ended()


def postgres() -> None:
    Program("initdb -N -U postgres --auth-host=scram-sha-256 -D /tmp/pg", 70).ended()
    with open("/tmp/pg/pg_hba.conf", "a") as file:
        file.write("host shop,shopp all all scram-sha-256\n")
    shop("psycopg2-refused", "/orders")
    with serving(5432, "postgres -D /tmp/pg -F -h 0.0.0.0 -k /tmp -c max_connections=8", 70) as server:
        wait_for(lambda: any("ready to accept" in line for line in server.lines))
        Program("psql -h /tmp -U postgres -c 'create database shop' -c \"create user shop password 'right'\"").ended()
        shop("psycopg2-missing-table", "/orders")
        server.keep("postgres-missing-table")
        sql("create table orders (id int); create table products (name text)")
        shop("psycopg2-no-grant", "/orders")
        sql("grant all on orders, products to shop")
        shop("psycopg2-wrong-password", "/orders", DATABASE.replace("right", "wrong"))
        shop("psycopg2-missing-database", "/orders", DATABASE + "p")
        holders = [Program("psql -h /tmp -U postgres -c 'select pg_sleep(600)'") for _ in range(9)]
        wait_for(lambda: any("too many clients" in line for line in server.lines))
        shop("psycopg2-too-many-clients", "/orders")
        server.keep("postgres-too-many-clients")
        for holder in holders:
            holder.process.send_signal(signal.SIGINT)
            holder.ended()
        with serving(8000, "gunicorn shop:app", DATABASE_URL=DATABASE, CACHE_URL="redis://cache") as app:
            sql("alter table orders rename to gone")
            get("/orders", 8)
            sql("alter table gone rename to orders")
            get("/orders", 8)
            app.keep("flask-burst-over")
    with open("/tmp/pg/postgresql.conf", "a") as file:
        file.write("shared_bufers = 1MB\n")
    Program("postgres -D /tmp/pg", 70).ended().keep("postgres-misspelt-setting")


def redis() -> None:
    write = 'python3 -c \'import redis, time\nfor _ in range(4):\n  try: redis.Redis("cache").set("a", 1)\n'
    write += '  except Exception as error: print("job failed:", error)\''
    with serving(6379, "redis-server --protected-mode no --requirepass right"):
        shop("redis-py-no-password", "/")
        shop("redis-py-wrong-password", "/", cache="redis://:wrong@cache")
    for name, flags in [("out-of-memory", "--maxmemory 1"), ("read-only", "--replicaof 127.0.0.1 1")]:
        with serving(6379, f"redis-server --protected-mode no {flags}"):
            Program(write).ended().keep(f"redis-py-{name}")
    with serving(6379, "redis-server --protected-mode no --maxclients 1"):
        time.sleep(2)  # Until the connection that waited for it is gone.
        with socket.create_connection(("cache", 6379)):
            shop("redis-py-max-clients", "/")
    with serving(6379, "redis-server"):
        shop("redis-py-protected-mode", "/")
    shop("redis-py-refused", "/")
    Program("redis-server --maxmemroy 1mb").ended().keep("redis-misspelt-setting")


def gunicorn() -> None:
    Path("/app/flaky.py").write_text(FLAKY)
    with serving(8000, "gunicorn flaky:app") as app:
        get("/items/7", 110)
        get("/wp-login.php", 20)
        app.keep("flask-few-percent")
        for _ in range(6):
            get("/items/7", 2)
            get("/cart", 1)
        app.keep("flask-one-route")
    with serving(8000, "gunicorn -c /dev/null -b :8000 flaky:app") as app:
        get("/cart")
        app.keep("flask-no-access-log")
    with serving(8000, "gunicorn flaky:app") as app:
        for _ in range(3):
            app.kill_a_worker()
        app.keep("gunicorn-worker-killed")
    with serving(8000, "gunicorn --threads 1 --timeout 5 flaky:app") as app:
        get("/slow", 3)
        app.keep("gunicorn-worker-timeout")
    Program("gunicorn -c /dev/null shoop:app").ended().keep("gunicorn-missing-module")


def nginx() -> None:
    settings = (
        "daemon off; user root; pid /tmp/pid; events {} http { access_log /dev/stdout; server { listen 80; %s } }"
    )
    line = "sh -c 'exec nginx -e stderr -c /tmp/nginx.conf'"
    Path("/tmp/nginx.conf").write_text(settings % "location / { proxy_pass http://api:8000; }")
    with serving(80, line) as proxy:
        get("/", port=80)
        proxy.keep("nginx-upstream-refused")
    with serving(80, line) as proxy:
        for _ in range(3):
            proxy.kill_a_worker()
        proxy.keep("nginx-worker-killed")
    Path("/tmp/nginx.conf").write_text(settings % "root /app;")
    with serving(80, line) as proxy:
        get("/shop.py", 10, port=80)
        get("/favicon.ico", 10, port=80)
        proxy.keep("nginx-not-found")


def traefik() -> None:
    routes = "http: {routers: {shop: {rule: PathPrefix(`/`), service: %s}}, "
    routes += "services: {api: {loadBalancer: {servers: [{url: 'http://api:8000'}]}}}}"
    line = "traefik --entrypoints.web.address=:80 --providers.file.filename=/tmp/routes.yaml --accesslog"
    for name, service in [("unknown-service", "apii"), ("backend-down", "api")]:
        Path("/tmp/routes.yaml").write_text(routes % service)
        with serving(80, f"{line} --global.checknewversion=false") as proxy:
            time.sleep(8)
            get("/", port=80)
            proxy.keep(f"traefik-{name}")


def others() -> None:
    Path("/tmp/prometheus.yml").write_text("global:\n  evaluation_intervall: 5s\n")
    Program("prometheus --config.file=/tmp/prometheus.yml").ended().keep("prometheus-misspelt-key")
    Program('node -e \'require("net").connect(5432, "db")\'').ended().keep("node-refused")
    java = next(Path("/usr/lib/jvm").glob("java-17-*/bin/java"))
    Program(f"{java} -XX:+UseG2GC Main").ended().keep("java-unknown-option")
    Program(f"{java} -Xmx1k Main").ended().keep("java-small-heap")


def enter(root: Path) -> None:
    for layer in (CACHE / "layers").glob("*.tar"):
        subprocess.run(["tar", "--keep-directory-symlink", "-C", root, "-xf", layer], check=True)
    for folder in ["dev", "proc", "tmp", "bin", "var/lib/nginx", "var/log/nginx"]:
        (root / folder).mkdir(parents=True, exist_ok=True)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    shutil.copytree(REPOSITORY / "examples/shop/app", root / "app")
    shutil.copy("/bin/sh", root / "bin/sh")
    for program in [CACHE / "extras/bin/traefik", CACHE / "prometheus/usr/bin/prometheus"]:
        shutil.copy(program, root / "usr/bin")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\npostgres:x:70:70::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in HOSTS.items()))
    commands = [f"mount --rbind /dev {root}/dev", f"mount -t proc proc {root}/proc", "ip link set lo up"]
    for command in commands + [f"ip address add {ip}/32 dev lo" for ip in HOSTS.values()]:
        subprocess.run(command.split(), check=True)
    "warm".encode("idna")  # The codec cannot be imported from inside.
    os.chroot(root)
    os.chdir("/")


if "RECORD_ROOT" not in os.environ:
    with tempfile.TemporaryDirectory() as scratch:
        unshare = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", sys.executable, *sys.argv]
        sys.exit(
            subprocess.call(
                unshare, env={"PATH": os.environ["PATH"], "LAB_TOOLS": f"{CACHE}/any", "RECORD_ROOT": scratch}
            )
        )
LOGS = os.open(REPOSITORY / "tests/logs", os.O_RDONLY)
enter(Path(os.environ["RECORD_ROOT"]))
for group in [postgres, redis, gunicorn, nginx, traefik, others]:
    if not sys.argv[1:] or any(word in group.__name__ for word in sys.argv[1:]):
        group()
