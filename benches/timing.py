"""Time and memory of whole processes."""

import os
import subprocess
import tempfile
import time


def peer_environment() -> dict[str, str]:
    """Without settings that would keep a peer from the BLAS kernels that it chooses itself."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}


def measure(command: list[str], folder: str) -> tuple[float, float]:
    """Return the whole process's seconds and its peak memory in MB."""
    with tempfile.NamedTemporaryFile("r") as kilobytes:
        # A child of this interpreter would report the interpreter's memory as its least.
        timed = ["/usr/bin/time", "--format=%M", f"--output={kilobytes.name}", *command]
        start = time.perf_counter()
        done = subprocess.run(timed, cwd=folder, env=peer_environment(), capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise SystemExit(f"failed: {' '.join(command)}\n{done.stderr.decode()}")
        return seconds, int(kilobytes.read()) / 1024
