"""Seeded integrals with closed forms that put hard features through the whole language.

    cases = composed_language.group(seed=1, index=7)    # cases 84 to 95

A group takes one of composed_problems, whose factors come from hard_features and composed_blocks.
It may wrap that in a function, ask for derivatives, and be asked for as one sweep."""

import collections
import itertools
import math
import re

import numpy as np
from mpmath import mp

import composed
import composed_blocks
import hard_features
from composed import CONDITIONING_MARGIN, GROUP_SIZE, MOST_CANCELLATION
from composed_problems import PROBLEMS

# A derivative is a central difference of the closed form, which loses the digits of its step.
STEP = mp.mpf(10)**-20
DIGITS = hard_features.DIGITS + 20
GRID_SHAPE = (4, 3)

# `outputs` are the components, and then their derivatives in each name of `grad`. `swept` are the
# parameters that the options in `sweeps` vary; those are the same for the whole group.
Case = collections.namedtuple("Case", "number kinds formula limits options arrays parameters swept "
                                      "sweeps grad method rtol atol outputs")
# `size` is roughly the integral of the absolute value. A logarithm's tolerance is absolute.
Output = collections.namedtuple("Output", "name value size is_logarithm")
Plan = collections.namedtuple("Plan", "problem variables method rtol hardness sweep derivatives")


class Draws(composed.Draws):
    """With `values`, the numbers take those. Arrays are the same throughout a group."""

    blocks = composed_blocks.BLOCKS + [
        block for block in hard_features.BLOCKS
        if block.kind not in {"beat", "loop", *composed.UNWEIGHABLE}]
    kind_weights = composed.KIND_WEIGHTS | {
        "cancellation": 2, "complex-pole": 6, "complex-cut": 7, "complex-tail": 6, "special": 12,
        "table": 7, "data": 6, "diff": 5}

    def __init__(self, seed, member, plan, values=None):
        super().__init__(seed, member, plan.rtol, plan.hardness)
        self.values = values
        self.data = np.random.default_rng(self.structure.getrandbits(64))
        self.arrays, self.underivable = {}, set()
        self.prefix = "a" + re.sub(r"\W", "_", seed)

    def number(self, value, digits=4):
        number = super().number(value, digits)
        if self.values:
            name, number = number.name, composed.Number(self.values[number.name])
            number.name = name
        return number

    def without_derivative(self, number):
        self.underivable.add(number.name)
        return number

    def array(self, values):
        """Its name."""
        name = f"{self.prefix}_{len(self.arrays) + 1}"
        self.arrays[name] = values
        return name


def draw_plan(seed):
    draw = composed.Draws(f"plan {seed}")
    problem = draw.choice(list(PROBLEMS), [weight for _, weight, _ in PROBLEMS.values()])
    weights = PROBLEMS[problem][2]
    variables = draw.choice(range(1, len(weights) + 1), weights)
    method, rtol = composed.draw_method(draw, variables)
    sweep = draw.choice([None, "list", "geometric", "grid"], [12 if variables > 1 else 4, 1, 1, 1])
    return Plan(problem, variables, method, rtol, draw.choice([0.4, 0.7, 1]), sweep,
                derivatives=draw.choice([0, 1, 2], [15, 3, 2]))


def through_functions(formula, variables):
    """The arguments have the variables' names, but reach the body through other names and back."""
    names = [f"x{k}" for k in range(1, variables + 1)]
    forward, backward = ",".join(names), ",".join(reversed(names))
    return f"F({backward})=({formula}); G({forward})=F({backward}); G({forward})"


def draw_problem(seed, member, plan, values=None):
    draw = Draws(seed, member, plan, values)
    problem = PROBLEMS[plan.problem][0](draw, plan.variables)
    if draw.chance(0.25):
        draw.kinds.add("functions")
        problem = problem._replace(formula=through_functions(problem.formula, plan.variables))
    return problem, draw


def outputs_at(seed, plan, values, grad):
    def solve(changed):
        return draw_problem(seed, 0, plan, values | changed)[0]

    problem = solve({})
    outputs = [Output(f"[{k}]", value, max(size, abs(value)), "--log" in problem.options)
               for k, (value, size) in enumerate(zip(problem.values, problem.sizes))]
    for name in grad:
        scale = abs(values[name]) or 1
        above, below = (solve({name: values[name] + step * scale}).values for step in (STEP, -STEP))
        for k, (high, low, size) in enumerate(zip(above, below, problem.sizes)):
            slope = (high - low) / (2 * STEP * scale)
            outputs.append(Output(f"d[{k}]/d{name}", slope, max(size / scale, abs(slope)), False))
    return outputs


def tolerances(rtol, outputs, in_decimals):
    """An rtol and an atol that are fair to ask of all the outputs."""
    for output, other in zip(outputs, in_decimals):
        doubt = abs(output.value - other.value)
        if output.is_logarithm:
            doubt += abs(output.value) * 2**-53
        else:
            doubt /= max(abs(output.value), MOST_CANCELLATION * output.size)
        if CONDITIONING_MARGIN * doubt > rtol:
            rtol = float(f"1e{math.ceil(math.log10(CONDITIONING_MARGIN * doubt))}")
    cancelling = [output.size for output in outputs
                  if abs(output.value) < MOST_CANCELLATION * output.size]
    if outputs[0].is_logarithm or not cancelling:
        return rtol, 0.0
    return rtol, float(f"{float(rtol * MOST_CANCELLATION * min(cancelling)):.1e}")


def listed(name, values):
    return f"--sweep={name}=" + ",".join(map(repr, values))


def draw_sweep(draw, kind, members, names):
    """The swept names, their options, and each item's numbers; or None if `names` allow none."""
    ranges = {name: sorted(member[name] for member in members) for name in names}
    varying = [name for name, values in ranges.items() if values[0] < values[-1]]
    positive = [name for name in varying if ranges[name][0] > 0]
    if kind == "list" and varying:
        return varying, [listed(name, [m[name] for m in members]) for name in varying], members
    if kind == "geometric" and positive:
        name = draw.choice(positive)
        low, high = ranges[name][0], ranges[name][-1]
        run = [float(low * (mp.mpf(high) / low)**t) for t in mp.linspace(0, 1, GROUP_SIZE)]
        return ([name], [f"--sweep={name}=log:{low!r}:{high!r}:{GROUP_SIZE}"],
                [members[0] | {name: value} for value in run])
    if kind == "grid" and len(varying) > 1:
        swept = draw.structure.sample(varying, 2)
        axes = [[m[name] for m in members[:length]] for name, length in zip(swept, GRID_SHAPE)]
        return (swept, [*map(listed, swept, axes), "--grid"],
                [members[0] | dict(zip(swept, point)) for point in itertools.product(*axes)])
    return None


@mp.workdps(DIGITS)
def group(seed, index):
    """The cases numbered from index * GROUP_SIZE."""
    seed = f"{seed} {index}"
    plan = draw_plan(seed)
    problem, draw = draw_problem(seed, 0, plan)
    members = [draw_problem(seed, k, plan)[1].numbers for k in range(GROUP_SIZE)]
    limits = [f"x{k}={low}:{high}" for k, (low, high) in enumerate(problem.limits, 1)]
    words = set(re.findall(r"\w+", " ".join([problem.formula, *limits])))
    names = [name for name in draw.numbers if name in words]

    # The derivative of an integrand that converges only by cancellation may have no integral.
    derivable = [] if "beat" in draw.kinds else [n for n in names if n not in draw.underivable]
    grad = draw.structure.sample(derivable, min(plan.derivatives, len(derivable)))
    swept, sweeps, members = draw_sweep(draw, plan.sweep, members, names) or ([], [], members)
    kinds = draw.kinds | {plan.problem, *["grad"] * bool(grad), *[plan.sweep] * bool(sweeps)}

    cases = []
    for number, numbers in enumerate(members, index * GROUP_SIZE):
        outputs, in_decimals = (
            outputs_at(seed, plan, {name: mp.mpf(read(x)) for name, x in numbers.items()}, grad)
            for read in (float, repr))
        cases.append(Case(
            number, kinds, problem.formula, limits, problem.options, draw.arrays,
            {name: numbers[name] for name in names}, swept, sweeps, grad, plan.method,
            *tolerances(plan.rtol, outputs, in_decimals),
            [o._replace(value=complex(o.value), size=float(o.size)) for o in outputs]))
    if sweeps:
        rtol, atol = max(case.rtol for case in cases), max(case.atol for case in cases)
        cases = [case._replace(rtol=rtol, atol=atol) for case in cases]
    return cases
