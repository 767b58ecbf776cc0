"""Asks gpuq for composed integrals, and judges its answers. Exits 1 if any is wrong or not run.

The suite `plain` is that of composed.py, and `language` that of composed_language.py.

    /usr/bin/python3 tests/e2e/run_composed.py --count 20000 --daemons 4 --threads 16
    /usr/bin/python3 tests/e2e/run_composed.py --seed 1 --only 1234
    /usr/bin/python3 tests/e2e/run_composed.py --suite language --only 1234 --arrays /tmp/arrays
"""

import argparse
import collections
import contextlib
import functools
import math
import multiprocessing
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing.pool import ThreadPool
from pathlib import Path

import composed
import composed_language
import composed_requests
import corpus
from harness import PATIENCE, Daemon

VERDICTS = ("right", "flagged", "near", "wrong")
OUT_OF_BUDGET = ("max_evals", "timeout", "memory")
# A long loop costs hundreds of terms a point, so it gets this much less of the budget.
LOOP_DISCOUNT = 30
LOG_TAIL = 2500  # characters, which hold a backtrace
RESTARTING = threading.Lock()

# `timeout_s` is for each integral, and only a backstop: a run that reaches it is not repeatable.
# `arrays` is a folder in which the cases' arrays are left, so that their commands can be run again.
Budget = collections.namedtuple("Budget", "max_evals timeout_s arrays", defaults=(60, None))
Outcome = collections.namedtuple("Outcome", "case verdict answer")


def verdict(case, answer):
    """That of corpus.verdict, but stricter where a status makes a claim of its own."""
    status = answer["status"]
    if "value" not in answer:  # the request failed
        return "flagged" if status == "timeout" else "wrong"
    if case.value != "diverges":
        if status == "divergent":
            return "wrong"
        truth = float(case.value)
        if math.isinf(truth) or (truth == 0 and case.atol == 0):  # no double is near enough
            if status == "converged":
                return "wrong"
            return "flagged" if status in OUT_OF_BUDGET else "right"
    return corpus.verdict(case._asdict(), answer)


def arguments(case, budget):
    """For `gpuq`, all but the swept parameters."""
    max_evals = budget.max_evals // (LOOP_DISCOUNT if "loop" in case.kinds else 1)
    return ["integrate", case.formula, *case.limits,
            *(f"--param={name}={value!r}" for name, value in case.parameters.items()
              if name not in case.swept),
            f"--method={case.method}", f"--rtol={case.rtol}", f"--atol={case.atol}",
            f"--max-evals={max_evals}"]


def command_line(case, budget):
    """An item of a sweep is replayed as a sweep of one, which takes the same path."""
    sweeps = ("--sweep={0}={1!r}:{1!r}:1".format(name, case.parameters[name])
              for name in case.swept)
    return shlex.join(["gpuq", *arguments(case, budget), *sweeps])


def ask(daemon, request, timeout_s):
    """A daemon that has crashed is started again, and the answer has the end of its log."""
    answer = daemon.ask(*request, f"--timeout={timeout_s}", "--reconnect=0", exit=range(6),
                        timeout=timeout_s + PATIENCE)
    if answer["status"] == "unreachable":
        with RESTARTING:
            answer["message"] += "\n" + daemon.log()[-LOG_TAIL:]
            with contextlib.suppress(subprocess.TimeoutExpired):  # another thread has restarted it
                daemon.process.wait(timeout=1)
                daemon.restart()
    return answer


def ask_sweep(daemon, cases, budget):
    request = arguments(cases[0], budget)
    with tempfile.TemporaryDirectory() as folder:
        for name in cases[0].swept:
            path = Path(folder) / f"{name}.csv"
            path.write_text("".join(f"{case.parameters[name]!r}\n" for case in cases))
            request.append(f"--sweep={name}=@{path}")
        answer = ask(daemon, request, budget.timeout_s * len(cases))
    if "statuses" not in answer:
        return [answer] * len(cases)
    return [{"value": value, "error": error, "status": status} for value, error, status
            in zip(answer["value"], answer["error"], answer["statuses"], strict=True)]


def judge_group(daemon, cases, budget):
    if cases[0].swept:
        answers = ask_sweep(daemon, cases, budget)
    else:
        answers = [ask(daemon, arguments(case, budget), budget.timeout_s) for case in cases]
    return [Outcome(case, verdict(case, answer), answer) for case, answer in zip(cases, answers)]


def judge_language_group(daemon, cases, budget):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(budget.arrays or scratch)
        composed_requests.write_arrays(cases[0], folder)
        answers = []
        for asked in [cases] if cases[0].sweeps else [[case] for case in cases]:
            request = composed_requests.arguments(asked[0], budget.max_evals, folder)
            answer = ask(daemon, request, budget.timeout_s)
            answers += [composed_requests.item_of(answer, case) for case in asked]
    return [Outcome(case, composed_requests.verdict(case, answer), answer)
            for case, answer in zip(cases, answers)]


SUITES = {"plain": (composed.group, judge_group),
          "language": (composed_language.group, judge_language_group)}


def judge(daemons, seed, numbers, budget, threads, suite="plain", deadline=math.inf):
    """Yields an Outcome for each case in `numbers`, as they come.

    No group starts after `deadline`, a time on the monotonic clock."""
    size = composed.GROUP_SIZE
    group, judge_cases = SUITES[suite]
    indices = sorted({number // size for number in numbers})

    # Closed forms are worked out in other processes: mpmath's precision is global, and it is slow.
    with multiprocessing.get_context("spawn").Pool(max(1, threads // 3)) as composers:
        def work(index):
            if time.monotonic() > deadline:
                return []
            cases = composers.apply(group, (seed, index))
            return judge_cases(daemons[index % len(daemons)],
                               [case for case in cases if case.number in numbers], budget)

        with ThreadPool(threads) as askers:
            for outcomes in askers.imap_unordered(work, indices):
                yield from outcomes


def describe(outcome, budget):
    case, answer = outcome.case, outcome.answer
    details = " ".join(f"{key}={answer[key]}" for key in ("method", "evaluations", "message")
                       if answer.get(key))
    if isinstance(case, composed.Case):
        truth, found = case.value, f"{answer.get('value')} +- {answer.get('error')}"
        command = command_line(case, budget)
    else:
        truth, found = composed_requests.worst_output(case, answer)
        command = composed_requests.command_line(case, budget.max_evals, Path(budget.arrays or "."))
    return (f"{outcome.verdict.upper()} {case.number}: {' '.join(sorted(case.kinds))}\n"
            f"  true {truth}\n  gpuq {found} {answer['status']} {details}\n  {command}")


def print_tally(title, outcomes, labels_of):
    counts = collections.defaultdict(collections.Counter)
    for outcome in outcomes:
        for label in labels_of(outcome):
            counts[label][outcome.verdict] += 1
    print(f"\n{title:16}" + "".join(f"{name:>9}" for name in (*VERDICTS, "% right")))
    for label, count in sorted(counts.items()):
        print(f"{label:<16}" + "".join(f"{count[name]:9}" for name in VERDICTS)
              + f"{100 * count['right'] / count.total():9.1f}")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--suite", choices=SUITES, default="plain")
    add("--seed", type=int, default=1)
    add("--first", type=int, default=0, help="the number of the first case")
    add("--count", type=int, default=240, help="integrals; each item of a sweep is one")
    add("--only", type=int, metavar="CASE", help="this case alone, printed whatever its verdict")
    add("--backend", choices=["auto", "cpu", "cuda"], default="auto")
    add("--daemons", type=int, default=1, metavar="N")
    add("--threads", type=int, default=3, help="requests in flight, over all daemons")
    add("--max-evals", type=lambda text: int(float(text)), default=2_000_000,
        help=f"for each integral; 1/{LOOP_DISCOUNT} of it for one with a long loop")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for each integral")
    add("--stop-after", type=float, default=math.inf, metavar="SECONDS",
        help="start no more cases then")
    add("--arrays", metavar="FOLDER", help="leave the cases' arrays there")
    add("--verbose", action="store_true", help="print flagged cases too")
    return parser.parse_args()


def main():
    options = parse_options()
    budget = Budget(options.max_evals, options.timeout, options.arrays)
    numbers = range(options.first, options.first + options.count)
    shown = VERDICTS[1:] if options.verbose else VERDICTS[2:]
    if options.only is not None:
        numbers, shown = range(options.only, options.only + 1), VERDICTS
    started, outcomes = time.monotonic(), []
    with contextlib.ExitStack() as stack:
        daemons = []
        for _ in range(options.daemons):
            home = stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuq-composed-"))
            daemons.append(Daemon(home, options.backend, workers=0).start())
            stack.callback(daemons[-1].stop)
        try:
            for outcome in judge(daemons, options.seed, numbers, budget, options.threads,
                                 options.suite, started + options.stop_after):
                outcomes.append(outcome)
                if outcome.verdict in shown:
                    print(describe(outcome, budget), flush=True)
        except KeyboardInterrupt:
            print(f"Interrupted after {len(outcomes)} of {len(numbers)}")
        if options.only is None:  # before the daemons drain, which may take a whole time-out
            tally = functools.partial(print_tally, outcomes=outcomes)
            tally("kind", labels_of=lambda outcome: outcome.case.kinds)
            tally("variables", labels_of=lambda outcome: [len(outcome.case.limits)])
            tally("method", labels_of=lambda outcome: [outcome.case.method])
            tally("status", labels_of=lambda outcome: [outcome.answer["status"]])
            tally("", labels_of=lambda outcome: ["all"])
            print(f"\nseed {options.seed}, {time.monotonic() - started:.0f} s", flush=True)
    return int(len(outcomes) < len(numbers) or any(o.verdict == "wrong" for o in outcomes))


if __name__ == "__main__":
    sys.exit(main())
