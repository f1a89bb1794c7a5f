"""Which compiler an install takes. Scripts stand in for nvcc, and for the slow CMake."""

import os
import runpy
import sysconfig
from pathlib import Path

import pytest
from support.builds import ROOT


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def nvcc(folder, release):
    script(folder / "nvcc", f"echo 'Cuda compilation tools, release {release}, V{release}.1'")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Gives the settings of the last build. CMake fails if its nvcc is in a folder `broken`."""
    build = runpy.run_path(ROOT / "setup.py")["build"]
    script(
        tmp_path / "bin/cmake",
        'case "$*" in --build*) ;; *NVCC=/*/broken/bin/nvcc\\ -D*|*ARCHS=999*) exit 1;; '
        f'*) printf "%s\\n" "$@" > {tmp_path}/said;; esac',
    )
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "broken"))
    for name in ("ORDFAST_CUDA", "ORDFAST_CUDA_ARCHS", "ORDFAST_TARGET"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path / "site"))

    def run():
        build("build", Path("out"))
        lines = (tmp_path / "said").read_text().splitlines()
        return dict(line[2:].split("=", 1) for line in lines if line.startswith("-D"))

    return run


@pytest.mark.parametrize(
    ("folder", "release", "cause"),
    [
        ("elsewhere", "13.0", 'no nvcc was found: run pip install "cuda-toolkit'),
        ("bin", "11.5", "isn't from CUDA 11.8 or later: run pip install"),
        ("broken/bin", "12.4", "failed: install ordfast again with ORDFAST_CUDA=1 to see why"),
    ],
)
def test_without_a_working_nvcc_it_builds_for_the_cpu_and_keeps_the_reason(
    install, tmp_path, monkeypatch, folder, release, cause
):
    nvcc(tmp_path / folder, release)
    settings = install()
    assert not settings["ORDFAST_NVCC"] and cause in settings["ORDFAST_NO_CUDA_BECAUSE"]
    monkeypatch.setenv("ORDFAST_CUDA", "1")
    with pytest.raises(SystemExit, match="ORDFAST_CUDA=1, but"):
        install()


def test_nvccs_wheel_is_taken_over_an_old_toolkit(install, tmp_path):
    nvcc(tmp_path / "bin", "11.5")
    nvcc(tmp_path / "site/nvidia/cu13/bin", "13.0")
    assert install()["ORDFAST_NVCC"].endswith("site/nvidia/cu13/bin/nvcc")


@pytest.mark.parametrize(
    ("target", "cards", "archs"),
    [
        ("all", "", ""),
        ("all", "9.0", ""),
        ("native", "9.0 8.6 6.1 9.0", "86;90"),
        ("native", "99.9", ""),  # Newer than nvcc.
        ("native", "", None),
    ],
)
def test_only_a_native_build_is_for_the_cards_that_are_there(
    install, tmp_path, monkeypatch, target, cards, archs
):
    nvcc(tmp_path / "bin", "13.0")
    if cards:
        script(tmp_path / "bin/nvidia-smi", f"printf '%s\\n' {cards}")
    monkeypatch.setenv("ORDFAST_TARGET", target)
    settings = install()
    assert settings.get("ORDFAST_CUDA_ARCHS") == archs
    assert bool(settings["ORDFAST_NVCC"]) == (archs is not None)
    assert settings["ORDFAST_NATIVE"] == str(target == "native")


def test_makes_install_says_what_it_does_and_repeats_only_what_failed_or_changed(tmp_path, capsys):
    installer = runpy.run_path(ROOT / "scripts/install.py")

    def run(script, inputs):
        command = ["sh", "-c", f"echo >> {tmp_path}/runs; sleep 0.2; {script}"]
        step = installer["Step"]("working", command, tmp_path / "stamp", inputs)
        installer["run_together"]([step], dict(os.environ), 0)
        return len((tmp_path / "runs").read_text())

    with pytest.raises(SystemExit, match=r"no compiler\s+That went wrong while working"):
        run("echo no compiler >&2; false", "a")
    assert [run("true", inputs) for inputs in "aab"] == [2, 2, 3]
    assert capsys.readouterr().err.count("] working") >= 3
