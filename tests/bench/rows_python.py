"""gpuq.integrate beside scipy.integrate, on the same Python code."""

import json
import statistics
import subprocess
from pathlib import Path

from rig import Line, harness, row

PACKAGE = harness.ROOT / "client" / "python"


def time_in_python(rig, daemon, work, module):
    """Each in a new process, so that a first run is one."""
    if module == "scipy" and not rig.with_peers:
        return None
    env = daemon.env | {"GPUQ_BUILD": str(harness.BUILD),
                        "PYTHONPATH": f"{PACKAGE / 'src'}:{PACKAGE / 'tests'}"}
    script = Path(__file__).with_name("time_python.py")
    done = subprocess.run([rig.python, "-B", script, work, module], env=env, text=True,
                          capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def time_warm(rig, work):
    return rig.in_steady_state(rig.main, lambda: time_in_python(rig, rig.main, work, "gpuq"))


@row("python", needs_python=True)
def python(rig):
    yield Line("quad of a closure, traced at each call", time_warm(rig, "warm_call"), "SciPy",
               time_in_python(rig, rig.main, "warm_call", "scipy"), rig.gpu_target(200e-6))
    yield Line("quad over an array of 1e5, an item", time_warm(rig, "sweep"), "a SciPy loop",
               time_in_python(rig, rig.main, "sweep", "scipy"))

    ours = time_in_python(rig, rig.daemon("python", rig.backend), "first_runs", "gpuq")
    rig.stop("python")
    peer = time_in_python(rig, rig.main, "first_runs", "scipy")
    count = f"{len(ours)} of {len(peer)}" if peer else len(ours)
    peer = peer and [peer[name] for name in ours]
    total = peer and sum(peer)
    yield Line(f"{count} SciPy programs, first runs in all", sum(ours.values()), "SciPy", total,
               total and rig.gpu_target(total / 10))
    yield Line("The median of them", statistics.median(ours.values()), "SciPy",
               peer and statistics.median(peer))
