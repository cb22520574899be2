"""Send many clients to the server at once, and time its jobs beside `tessera match --pool`.

Each client has its own token and summary, asks after its job four times a second, and downloads the result.
"""

import hashlib
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from server_support import Server, Study, arguments, require


def client(server: Server, token: str, summary: bytes, start: threading.Barrier) -> list[float]:
    """Return the seconds of each status call."""
    start.wait()
    job, calls, deadline = server.submit(token, summary), [], time.monotonic() + 600
    while True:
        reply = server.ask(f"/v1/matches/{job}", token)
        calls.append(reply.seconds)
        if reply.json()["status"] not in ("queued", "running"):
            break
        require(time.monotonic() < deadline, "the job ends")
        time.sleep(0.25)
    checksum = hashlib.sha256(server.controls(token, job)).hexdigest()
    require(checksum == reply.json()["release"]["sha256"], "the download is whole")
    return calls


def seconds_after_waiting(audit: list[dict[str, str]]) -> list[float]:
    """Each job's time from its acceptance, or the release of the one before it, to its own release."""
    accepted, previous, seconds = {}, 0.0, []
    for line in audit:
        moment = datetime.fromisoformat(line["TIME"]).timestamp()
        if line["EVENT"] == "accepted":
            accepted[line["JOB"]] = moment
        elif line["EVENT"] == "released":
            seconds.append(moment - max(previous, accepted[line["JOB"]]))
            previous = moment
    return seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--clients", type=int, default=50)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        study = Study(args, folder)
        tokens = [study.add_token(f"clinic-{number}") for number in range(args.clients)]
        summaries = [study.summary(number) for number in range(args.clients)]
        token_file = study.folder / "token"
        token_file.write_text(study.add_token("alone"))
        with Server(study) as server, ThreadPoolExecutor(args.clients) as threads:
            barrier, start = threading.Barrier(args.clients), time.perf_counter()
            running = [
                threads.submit(client, server, *own, barrier) for own in zip(tokens, summaries, strict=True)
            ]
            calls = [seconds for done in running for seconds in done.result()]
            total, jobs = time.perf_counter() - start, seconds_after_waiting(study.table("audit"))
            require(len(jobs) == args.clients, "each job is released once")
            local, served = [], []
            for summary in summaries[:5]:
                expected, seconds = study.match(summary)
                local.append(seconds)
                found, seconds = study.match(summary, "--server", server.url, "--token-file", token_file)
                served.append(seconds)
                require(found == expected, "the served result is that of `match --pool`")
            peak = server.peak_megabytes()

    cli = statistics.median(local)
    percentiles = statistics.quantiles(calls, n=100)
    print(f"| Jobs finished | {len(jobs)} of {args.clients}, in {total:.1f} s |")
    print(f"| The server's peak memory | {peak:.0f} MB |")
    median, worst = 1000 * percentiles[49], 1000 * percentiles[98]
    print(f"| {len(calls)} status calls | median {median:.1f} ms, 99th percentile {worst:.1f} ms |")
    for name, seconds in {
        "`match --pool`, median of 5": cli,
        "A job under load, less its wait: median": statistics.median(jobs),
        "The slowest of them": max(jobs),
        "`match --server` on an idle server, median of 5": statistics.median(served),
    }.items():
        print(f"| {name} | {seconds:.2f} s ({seconds / cli:.2f} times) |")


if __name__ == "__main__":
    main()
