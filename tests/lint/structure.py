"""Checks what no compiler does: includes point down, and a struct, union or enum tag is defined
once in the product."""
import collections
import re
import sys
from pathlib import Path

# Each layer may include itself and, directly or not, the layers that it stands on. A file belongs
# to the longest folder that it lies in.
STANDS_ON = {
    "proto/common": [],
    "proto/formats": ["proto/common"],
    "proto": ["proto/formats"],
    "client/include": [],
    "client/examples": [],
    "client/lib": ["proto"],
    "client/cli": ["proto/formats"],
    "daemon/device": ["proto"],
    "daemon/backend": ["daemon/device"],
    "daemon/jit": ["daemon/backend"],
    "daemon/engine": ["daemon/jit"],
    "daemon/store": ["daemon/engine"],
    "daemon/quadrature": ["daemon/device"],
    "daemon/formula": ["daemon/quadrature"],
    "daemon/request": ["daemon/store", "daemon/formula"],
    "daemon/reduce": ["daemon/integrate/inner"],
    "daemon/integrate/problem": ["daemon/request"],
    "daemon/integrate/analysis": ["daemon/integrate/problem"],
    "daemon/integrate/method": ["daemon/integrate/analysis"],
    "daemon/integrate/fixed": ["daemon/integrate/method"],
    "daemon/integrate/adaptive": ["daemon/integrate/method"],
    "daemon/integrate/sweep": ["daemon/integrate/adaptive"],
    "daemon/integrate/cubature": ["daemon/integrate/fixed"],
    "daemon/integrate/sampling": ["daemon/integrate/method"],
    "daemon/integrate/sweep_boxes": ["daemon/integrate/sweep", "daemon/integrate/fixed"],
    "daemon/integrate/sweep_points": ["daemon/integrate/sweep_boxes", "daemon/integrate/sampling"],
    "daemon/integrate/calculus": ["daemon/integrate/adaptive"],
    "daemon/integrate/outputs": ["daemon/integrate/calculus"],
    "daemon/integrate/inner": ["daemon/integrate/adaptive"],
    "daemon/integrate": ["daemon/integrate/sweep_points", "daemon/integrate/cubature",
                         "daemon/integrate/sampling", "daemon/integrate/outputs",
                         "daemon/integrate/inner"],
    "daemon/doctor": ["daemon/integrate", "daemon/reduce"],
    "daemon/server": ["daemon/doctor"],
    "daemon/supervisor": ["daemon/server"],
    "daemon": ["daemon/supervisor"],
}


def layer_of(path):
    return next((str(folder) for folder in Path(path).parents if str(folder) in STANDS_ON), None)


def reach(layer):
    return {layer}.union(*map(reach, STANDS_ON[layer]))


def faults(root):
    definitions = collections.defaultdict(list)
    for top in "proto", "client", "daemon":
        for path in sorted((root / top).rglob("*")):
            if path.suffix not in (".c", ".h", ".cu", ".cuh"):
                continue
            name, text = path.relative_to(root), path.read_text()
            # Kernels name a few of their includes in strings, which count as well.
            for included in re.findall(r'"((?:proto|client|daemon)/[\w/]+\.\w+)\\?"', text):
                if layer_of(included) not in reach(layer_of(name)):
                    yield f"{name}: {layer_of(name)} does not stand on {included}"
            for included in re.findall(r'#include "(\.\./[^"]*)"', text):
                yield f"{name}: name {included} from the project's root"
            if layer_of(name) != "client/examples":
                for tag in set(re.findall(r"\b(?:struct|union|enum) (\w+) \{", text)):
                    definitions[tag].append(str(name))
    for tag, names in definitions.items():
        if len(names) > 1:
            yield f"the tag {tag} is defined in {' and '.join(names)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[2])) or None)
