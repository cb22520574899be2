"""Kill the server at random moments, then fill its disk, and check that no job is lost or charged twice.

The full disk is a small tmpfs, so run this in a mount namespace of its own: `unshare -rm python3 ...`.
"""

import contextlib
import errno
import http.client
import random
import sqlite3
import subprocess
import tempfile
import threading
import time

from server_support import Server, Study, arguments, require, wait_until


def check_books(study: Study, server: Server, token: str, jobs: dict[str, int]) -> None:
    """`jobs` has the number of each acknowledged job's summary."""
    for job, number in jobs.items():
        require(server.controls(token, job) == study.match(study.summary(number))[0], "the result is right")
    wait_until(lambda: b"unfinished_jobs 0" in server.ask("/metrics").body, "the queue empties")
    audit = study.table("audit")
    accepted, released = (
        [line["JOB"] for line in audit if line["EVENT"] == event] for event in ("accepted", "released")
    )
    require(accepted == released and sorted(accepted) == sorted(jobs), "each job is released once")
    sets = sum(len(each["sets"]) for job in jobs for each in server.job(token, job)["release"]["clusters"])
    require(server.ask("/v1/account", token).json()["spent"] == sets, "each set is charged once")
    with contextlib.closing(sqlite3.connect(study.state / "state.db")) as database:
        require(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the database is whole")


def kills(study: Study, count: int) -> None:
    token, rng = study.add_token("clinic"), random.Random(1)
    job_seconds = study.match(study.summary(0))[1]
    jobs: dict[str, int] = {}
    cut_off = 0
    for _ in range(count):
        with Server(study) as server:
            # One kill in three comes early, among the uploads.
            moment = rng.uniform(0, rng.choice([0.05, 2.5 * job_seconds, 2.5 * job_seconds]))
            killer = threading.Timer(moment, server.process.kill)
            killer.start()
            try:
                for number in (len(jobs), len(jobs) + 1):
                    jobs[server.submit(token, study.summary(number))] = number
            except (OSError, http.client.HTTPException):
                cut_off += 1
            killer.join()
    with Server(study) as server:
        # As a client would, send again whatever may have been cut off.
        jobs[server.submit(token, study.summary(len(jobs)))] = len(jobs)
        check_books(study, server, token, jobs)
    with contextlib.closing(sqlite3.connect(study.state / "state.db")) as database:
        (restarts,) = database.execute("SELECT sum(starts - 1) FROM jobs").fetchone()
    print(f"{count} kills, {restarts} during a job and {cut_off} before an upload was answered:")
    print(f"  {len(jobs)} jobs, each equal to `match --pool` and charged once; the database is whole")


def fill(study: Study) -> None:
    with (study.state / "filler").open("ab", buffering=0) as filler:
        try:
            for _ in range(1 << 16):
                filler.write(bytes(4096))
        except OSError as error:
            require(error.errno == errno.ENOSPC, str(error))


def full_disk(study: Study) -> None:
    token = study.add_token("clinic")
    with Server(study) as server:
        jobs = {server.submit(token, study.summary(0)): 0}
        (first,) = jobs
        earlier = server.controls(token, first)
        jobs |= {server.submit(token, study.summary(number)): number for number in (1, 2, 3)}
        fill(study)
        wait_until(lambda: server.ask("/health").status == 503, "the health route reports the disk", 30)
        # The failed job gives its room back, and a little is enough for a summary.
        fill(study)
        refusal = server.ask("/v1/matches", token, study.summary(4)).json(507)
        waiting = server.job(token, list(jobs)[-1])
        require((waiting["status"], waiting["problem"]["cause"]) == ("queued", "storage"), str(waiting))
        require(server.controls(token, first) == earlier, "earlier results are still served")
        (study.state / "filler").unlink()
        start = time.perf_counter()
        wait_until(lambda: server.ask("/health").status == 200, "the server recovers", 60)
        seconds = time.perf_counter() - start
        jobs[server.submit(token, study.summary(4))] = 4
        check_books(study, server, token, jobs)
    print(f"A full disk: 507, {refusal['message']!r}")
    print(f"  healthy {seconds:.1f} s after room was made, without a restart; {len(jobs)} jobs, charged once")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        kills(Study(args, folder), args.kills)
    with tempfile.TemporaryDirectory() as folder:
        study = Study(args, folder)
        study.state.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", study.state], check=True)
        try:
            full_disk(study)
        finally:
            subprocess.run(["umount", study.state], check=True)


if __name__ == "__main__":
    main()
