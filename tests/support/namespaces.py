"""Running a command with mounts or a network of its own, which end with it."""

import functools
import shlex
import subprocess

import pytest

_LOOPBACK = "ip link set lo up"


@functools.cache
def _refusal(kind, setup):
    try:
        done = subprocess.run(_command(kind, setup, ["true"]), capture_output=True, text=True)
    except OSError as error:
        return str(error)
    return done.stderr.strip() if done.returncode else None


def _command(kind, setup, command):
    script = f'{setup} && exec "$@"'
    return ["unshare", "--map-root-user", kind, "sh", "-c", script, "sh", *map(str, command)]


def _inside(kind, setup, command):
    if reason := _refusal(kind, setup):
        pytest.skip(f"this machine doesn't allow `unshare {kind}` and `{setup}`: {reason}")
    return _command(kind, setup, command)


def with_mounts(mounts, command=()):
    """`command` as run after `mount` with each list of arguments, in a private mount namespace."""
    setup = " && ".join(shlex.join(["mount", *map(str, arguments)]) for arguments in mounts)
    return _inside("--mount", setup, command)


def allows_only_loopback():
    return _refusal("--net", _LOOPBACK) is None


def with_only_loopback(command=()):
    return _inside("--net", _LOOPBACK, command)


def overlay(lower, merged):
    """The mount of a container's image. What is written to `merged` lands in `upper` beside it."""
    upper, work = merged.with_name("upper"), merged.with_name("work")
    for folder in (upper, work, merged):
        folder.mkdir()
    layers = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr"
    return ["-t", "overlay", "overlay", "-o", layers, merged]
