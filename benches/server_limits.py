"""Try each of the server's limits under a cap on its memory and time, then run schemathesis against it.

Needs prlimit, and schemathesis from PyPI.
"""

import contextlib
import http.client
import re
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from server_support import Reply, Server, Study, arguments, require

CAPS = ["prlimit", f"--data={1 << 30}", "--cpu=120", "--nofile=1024"]
MIB = 1 << 20
CLIENT_TIMEOUT = 2


def report(name: str, reply: Reply, status: int, cause: str, seconds: float = 2) -> None:
    require(reply.status == status and cause.encode() in reply.body, f"{name}: {reply}")
    require(reply.seconds < seconds, f"{name} took {reply.seconds:.1f} s")
    print(f"| {name} | {status} | {reply.seconds:.3f} |", flush=True)


def bad_summaries(study: Study) -> Iterator[tuple[str, str | bytes, str]]:
    yaml = study.yaml
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    cluster = re.search(r"^clusters:\n((?:[- ] .*\n)+)", yaml, re.MULTILINE)
    require(cluster, "the summary lists clusters")
    clusters = cluster[1] if cluster else ""
    variants = "".join(f'- "chr1:{position}\\tA\\tC"\n' for position in range(1, 300_001))

    def diagonal(value: float) -> str:
        rows = [[value * (row == column) for column in range(10)] for row in range(10)]
        return re.sub(r"US:\n(?:  [- ] .*\n)+", f"US: {rows}\n", yaml, count=1)

    yield "8 MiB of `[`", "[" * 8 * MIB, "nested"
    yield "8 MiB of `- `", "- " * 4 * MIB, "nested"
    yield "Four million values", "[" + "1," * (4 * MIB - 1), "values"
    yield "Just under both YAML limits", "[" * 99 + "[]," * 999_000, "not a summary"
    yield "Aliases that expand 9^30 times", "a0: &a0 x\n" + laughs, "anchors"
    yield "400,000 tag directives", "".join(f"%TAG !t{n}! x\n" for n in range(400_000)), "%TAG"
    yield "1,000 times the clusters", yaml.replace(clusters, clusters * 1000), "64 clusters"
    yield "300,000 more variants", yaml.replace("variants:\n", "variants:\n" + variants), "not a site"
    yield "A mean of NaN", study.with_first_mean(lambda _: ".nan"), "a number that is not"
    yield "An infinite mean", study.with_first_mean(lambda _: ".inf"), "a number that is not"
    yield "A singular covariance", diagonal(0), "too narrow"
    yield "A standard deviation of 0.001", diagonal(0.001), "too narrow"
    yield "Another basis", re.sub("sha256-[0-9a-f]+", "sha256-" + 32 * "1", yaml), "another basis"


def raw(server: Server, first: str, drip: bytes = b"") -> Reply:
    """Send `first`, then `drip` twice a second, until the server replies."""
    start = time.perf_counter()
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as stream:
        stream.sendall(first.encode())
        for _ in range(60):
            if select.select([stream], [], [], 0.5)[0]:
                break
            stream.sendall(drip)
        response = http.client.HTTPResponse(stream)
        response.begin()
        return Reply(response.status, response.read(), time.perf_counter() - start)


def stalled_download(server: Server) -> None:
    """Ask for far more than the system's buffers hold, and read none of it in time."""
    copies, size, received = 40, len(server.ask("/v1/clinic-page").body), 0
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as stream:
        stream.sendall(b"GET /v1/clinic-page HTTP/1.1\r\nHost: localhost\r\n\r\n" * copies)
        time.sleep(CLIENT_TIMEOUT + 3)
        with contextlib.suppress(ConnectionResetError):
            while chunk := stream.recv(MIB):
                received += len(chunk)
    require(received < copies * size / 2, "a client that stops reading is cut off")
    print("| A download that is not read | closed | |")


def first_refusal(replies: Iterator[Reply]) -> Reply:
    return next((reply for reply in replies if reply.status >= 400), Reply(0, b"never refused", 0))


def limits(study: Study, server: Server) -> None:
    token = study.add_token("limits")
    print("| Sent | Status | Seconds |\n|---|---|---|")
    for name, text, cause in bad_summaries(study):
        body = text.encode() if isinstance(text, str) else text
        report(name, server.ask("/v1/matches", token, body), 422, cause)
    report("A body of 9 MiB", server.ask("/v1/matches", token, b"#" * 9 * MIB), 413, "8 MiB")
    post = f"POST /v1/matches HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    report("A stated length of 1 TB", raw(server, f"{post}Content-Length: {10**12}\r\n\r\n"), 413, "8 MiB")
    report("100 kB of headers", raw(server, f"{post}Filler: {'x' * 100_000}\r\n\r\n"), 431, "")
    upload = f"{post}Content-Length: 1000\r\n\r\n"
    report("Headers that trickle", raw(server, f"{post}Filler: ", b"x"), 408, "headers", CLIENT_TIMEOUT + 1)
    report("A body that stops", raw(server, upload), 408, "pause", CLIENT_TIMEOUT + 1)
    report("A body that trickles", raw(server, upload, b"#"), 408, "in all", 6 * CLIENT_TIMEOUT + 1)
    stalled_download(server)
    with contextlib.ExitStack() as idle:
        for _ in range(160):
            idle.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        report("A 161st connection", raw(server, ""), 429, "connections")
    time.sleep(0.5)

    hasty = study.add_token("hasty")
    refusal = first_refusal(server.ask("/v1/account", hasty) for _ in range(20_000))
    report("Requests without pause", refusal, 429, "a second")

    heavy, senders = b"[" + b"[],     " * 999_000, [study.add_token(f"heavy-{n}") for n in range(10)]
    with ThreadPoolExecutor(50) as threads:
        replies = list(threads.map(lambda sender: server.ask("/v1/matches", sender, heavy), senders * 5))
    require(all(reply.status in (422, 429) for reply in replies), "each heavy summary is refused")
    slowest = max(reply.seconds for reply in replies)
    print(f"| 50 at once of 8 MB and 999,000 values | 422 or 429 | {slowest:.3f} |")

    require(server.controls(token, server.submit(token, study.summary(0))), "the server still answers")
    refusal = first_refusal(server.ask("/v1/matches", token, study.summary(n)) for n in range(1, 50))
    report("More jobs than the queue holds", refusal, 429, "queue is full")
    print(f"\nThe server's peak memory: {server.peak_megabytes():.0f} MB")


def fuzz(study: Study, server: Server, program: str) -> None:
    token = study.add_token("fuzz")
    job = server.submit(token, study.summary(0))
    server.controls(token, job)
    # The document can only call the body text, and most text is rightly refused.
    command = [program, "run", f"{server.url}/openapi.json", "--exclude-checks=positive_data_acceptance"]
    command += ["--checks=all", "--max-examples=300", "--seed=1", f"--header=Authorization: Bearer {token}"]
    for config in ["", f'[parameters]\nid = "{job}"\n']:
        (study.folder / "schemathesis.toml").write_text(config)
        done = subprocess.run(command, check=False, cwd=study.folder, timeout=300)
        require(done.returncode == 0, "schemathesis finds no fault")
    require(b'code="5' not in server.ask("/metrics").body, "no reply was a 5xx")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--schemathesis", default="schemathesis", help="the program")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = Study(args, folder)
        with Server(study, f"--client-timeout={CLIENT_TIMEOUT}s", "--queue=16", wrapper=CAPS) as server:
            limits(study, server)
    with tempfile.TemporaryDirectory() as folder:
        study = Study(args, folder)
        with Server(study, "--requests-per-second=1000000", wrapper=CAPS) as server:
            fuzz(study, server, args.schemathesis)


if __name__ == "__main__":
    main()
