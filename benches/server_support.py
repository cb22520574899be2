"""What the server's benchmarks share: a study, a server on a free loopback port, and plain HTTP."""

import argparse
import csv
import http.client
import json
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("pool", type=Path, help="a folder from `tessera pool build`")
    parser.add_argument("summary", type=Path, help="a cases.yaml that the pool has controls for")
    parser.add_argument("--tessera", type=Path, default=ROOT / "target/release/tessera")
    return parser


def require(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"failed: {what}")


def wait_until(holds: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        require(time.monotonic() < deadline, what)
        time.sleep(0.02)


class Study:
    def __init__(self, args: argparse.Namespace, folder: str) -> None:
        self.tessera, self.pool = str(args.tessera.resolve()), str(args.pool.resolve())
        self.yaml: str = args.summary.read_text()
        self.folder = Path(folder)
        self.state = self.folder / "state"

    def run(self, *words: str | Path) -> str:
        done = subprocess.run(
            [self.tessera, *words], check=False, capture_output=True, text=True, timeout=600
        )
        require(done.returncode == 0, done.stderr)
        return done.stdout

    def add_token(self, name: str) -> str:
        return self.run("token", "add", name, "--budget=1000000", "--state", self.state).strip()

    def table(self, command: str) -> list[dict[str, str]]:
        text = self.run("token", command, "--state", self.state)
        return list(csv.DictReader(text.splitlines(), delimiter="\t"))

    def with_first_mean(self, edit: Callable[[float], object]) -> bytes:
        first = re.compile(r"(mean:\s*[-\[]\s*)([-+.e\d]+)")
        return first.sub(lambda found: f"{found[1]}{edit(float(found[2]))}", self.yaml, count=1).encode()

    def summary(self, number: int) -> bytes:
        """Each number gives a summary that is new to the server, and as much work as any other."""
        return self.with_first_mean(lambda mean: mean + 1e-9 * (number + 1))

    def match(self, summary: bytes, *source: str | Path) -> tuple[bytes, float]:
        """Return the result of `tessera match` and its seconds; from the pool, unless given a source."""
        path, out = self.folder / "cases.yaml", self.folder / "controls.zip"
        path.write_bytes(summary)
        start = time.perf_counter()
        self.run("match", *(source or ["--pool", self.pool]), "--summary", path, "--out", out)
        seconds = time.perf_counter() - start
        return out.read_bytes(), seconds


@dataclass
class Reply:
    status: int
    body: bytes
    seconds: float

    def json(self, status: int = 200) -> dict[str, Any]:
        require(self.status == status, f"expected {status}, got {self.status}: {self.body[:200]!r}")
        return dict(json.loads(self.body))


class Server:
    """Killed at the end of its `with` block."""

    def __init__(self, study: Study, *flags: str, wrapper: Sequence[str] = ()) -> None:
        self.log = study.folder / "server.log"
        command = [study.tessera, "serve", "--pool", study.pool, "--state", str(study.state), *flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*wrapper, *command, "--listen=127.0.0.1:0"], stderr=log)
        self.port = 0

    def __enter__(self) -> Self:
        try:
            wait_until(lambda: "\n" in self.log.read_text(), "the server starts", 30)
            found = re.search(r"Listening on .*:(\d+)", self.log.read_text())
            self.port = int(found[1]) if found else 0
            require(self.port, self.log.read_text())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def ask(self, path: str, token: str = "", body: bytes | None = None) -> Reply:
        """On a new connection each time, which is in its seconds."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        start = time.perf_counter()
        try:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), time.perf_counter() - start)
        finally:
            connection.close()

    def submit(self, token: str, summary: bytes) -> str:
        return str(self.ask("/v1/matches", token, summary).json(202)["id"])

    def job(self, token: str, job: str) -> dict[str, Any]:
        return self.ask(f"/v1/matches/{job}", token).json()

    def controls(self, token: str, job: str) -> bytes:
        wait_until(lambda: self.job(token, job)["status"] not in ("queued", "running"), "the job ends")
        reply = self.ask(f"/v1/matches/{job}/controls.zip", token)
        require(reply.status == 200, f"the job is done: {self.job(token, job)}")
        return reply.body
