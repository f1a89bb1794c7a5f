"""Reading the decode kernel's machine code."""

import importlib.util
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest


def cuobjdump(file, *arguments):
    packages = importlib.util.find_spec("nvidia")
    roots = packages.submodule_search_locations if packages else []
    folders = [str(folder) for root in roots for folder in Path(root).glob("*/bin")]
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    tool = shutil.which("cuobjdump", path=path) or pytest.skip("cuobjdump isn't installed")
    command, environment = [tool, *arguments, file], os.environ | {"PATH": path}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def kernels(file, target):
    """The listing for each precision."""
    functions = cuobjdump(file, "-sass", "-arch", f"sm_{target}").split("Function :")[1:]
    return {"fp16" if "__half" in code.partition("\n")[0] else "fp32": code for code in functions}


def inner_loops(code, opcode):
    """For each innermost loop that has that opcode: how many it has, and how many others."""
    lines = [(int(at, 16), text) for at, text in re.findall(r"/\*(\w{4,})\*/\s+([^;]+);", code)]
    jumps = [(at, re.search(r"BRA\b.*0x(\w+)", text)) for at, text in lines]
    loops = [(int(jump[1], 16), at) for at, jump in jumps if jump and int(jump[1], 16) < at]
    counts = []
    for first, last in loops:
        body = [text for at, text in lines if first <= at <= last]
        found = sum(opcode in text for text in body)
        nested = [loop for loop in loops if first <= loop[0] and loop[1] <= last]
        if found and len(nested) == 1:
            counts.append((found, len(body) - found))
    return counts
