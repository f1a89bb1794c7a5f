"""Reading a model folder: every file is checked against its checksum before it is used."""

from __future__ import annotations

import hashlib
import mmap
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .. import atomic
from ..errors import ModelError, one_line
from .familiar import Familiar
from .spec import FORMAT_VERSION, ModelSpec
from .tree import Tree

if TYPE_CHECKING:
    from .remote import RemoteModel

DEFAULT_MODEL = "builtin:sharpness-v1"
SPEC = "model.json"
ENCODER = "encoder.onnx"
WEIGHTS = "weights.safetensors"
PROBE = "probe.safetensors"
FILES = (ENCODER, WEIGHTS, PROBE)
FAMILIAR = "familiar.safetensors"
# `quantize` adds an int8 encoder for each back end that can have one, each with its own probe.
INT8_GRAPH, INT8_WEIGHTS = "encoder.int8.xml", "encoder.int8.bin"
INT8_PROBE = "probe.int8.safetensors"
INT8_SCALES, INT8_NATIVE_PROBE = "scales.int8.safetensors", "probe.native-int8.safetensors"
INT8_TENSORRT = "tensorrt.int8.safetensors"  # Its ranges, and its probe.
_INT8_BY_BACKEND = {  # The probe is last.
    "native": (INT8_SCALES, INT8_NATIVE_PROBE),
    "openvino": (INT8_GRAPH, INT8_WEIGHTS, INT8_PROBE),
    "tensorrt": (INT8_TENSORRT,),
}
INT8_FILES = tuple(name for names in _INT8_BY_BACKEND.values() for name in names)
STUDENT = "student."  # A cascade holds a second model, whose files' names start with this.
_OF_ONE_MODEL = (*FILES, FAMILIAR, *INT8_FILES, SPEC)
# Every name that a model may have in its folder. A new model replaces them in this order.
OWN_FILES = (*(STUDENT + name for name in _OF_ONE_MODEL), *_OF_ONE_MODEL)

_BUILTIN = Path(__file__).parents[1] / "builtin"
_MAX_SPEC_BYTES = 2**22

ModelName = str | os.PathLike[str]
Tensors = dict[str, NDArray[Any]]


class _Version(msgspec.Struct):
    format_version: int


def remote_model(model: ModelName) -> RemoteModel | None:
    if not os.fspath(model).lower().startswith("s3://"):
        return None
    from .remote import RemoteModel  # Here, since its libraries are slow to import.

    return RemoteModel(os.fspath(model), SPEC, OWN_FILES)


def locate(model: ModelName) -> Path:
    """The folder of a model that is named by its path, as `builtin:NAME` or by `s3://`."""
    name = os.fspath(model)
    if remote := remote_model(name):
        return remote.copy()
    if name.startswith("builtin:"):
        known = {f"builtin:{spec.parent.name}": spec.parent for spec in _BUILTIN.glob(f"*/{SPEC}")}
        if name not in known:
            raise ModelError(f"there is no {name}; the built-in models are {', '.join(known)}")
        return known[name]
    path = Path(name).expanduser().absolute()
    if not os.path.isdir(path):
        raise ModelError(f"there is no model folder at {name}")
    return path


class ModelFolder:
    """A model on disk. `model_id` changes with any of its files."""

    def __init__(self, model: ModelName, prefix: str = "", path: Path | None = None) -> None:
        self.name = os.fspath(model)
        self.path, self._prefix = path or locate(model), prefix
        self._home = atomic.whole_files(self.path)
        text = self._read(SPEC, _MAX_SPEC_BYTES).removeprefix(b"\xef\xbb\xbf")
        try:
            version = msgspec.json.decode(text, type=_Version).format_version
            if not 1 <= version <= FORMAT_VERSION:
                raise self.error(
                    SPEC,
                    f"has format version {version}, and this ordfast reads up to "
                    f"{FORMAT_VERSION}: a newer model needs a newer ordfast",
                )
            self.spec = msgspec.json.decode(text, type=ModelSpec)
            # Of the file's own keys, so that a key which a later version adds changes no id.
            canonical = msgspec.json.encode(msgspec.json.decode(text), order="sorted")
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise self.error(SPEC, f"is not valid: {one_line(error)}") from error
        self.files: tuple[str, ...] = FILES
        self.int8_backends: list[str] = []  # That it has an int8 encoder for.
        for backend, names in _INT8_BY_BACKEND.items():
            if names[0] in self.spec.checksums:
                self.files += names
                self.int8_backends.append(backend)
        if self.spec.cascade:
            self.files += (STUDENT + SPEC,)
        elif self.spec.calibration and self.spec.calibration.familiar_limit:
            self.files += (FAMILIAR,)
        for name in self.files:
            if name not in self.spec.checksums:
                raise self.error(SPEC, f"has no checksum for {name}")
        self.tree = Tree.of(len(self.spec.grades), self.spec.tree)
        self.model_id = hashlib.sha256(canonical).hexdigest()[:16]
        self.student = self._open_student() if self.spec.cascade else None

    @property
    def address(self) -> str:
        """Its name from any working folder, or on another machine."""
        is_anywhere = self.name.startswith("builtin:") or remote_model(self.name)
        return self.name if is_anywhere else str(self.path)

    @property
    def short_name(self) -> str:
        """Its folder's own. A link keeps the name that it was given."""
        return Path(os.path.abspath(self.path)).name

    @property
    def members(self) -> list[ModelFolder]:
        """The networks in it. The first sees every image."""
        return [self.student, self] if self.student else [self]

    @property
    def int8_on_cpus(self) -> list[str]:
        return [backend for backend in self.int8_backends if backend != "tensorrt"]

    def check_single(self) -> None:
        if self.student:
            raise ModelError(
                f"{self.name} is a cascade of two models: use the teacher that it was made from"
            )

    def error(self, name: str, problem: str) -> ModelError:
        if remote_model(self.name):
            return ModelError(f"{self.name.rstrip('/')}/{self._prefix}{name} {problem}")
        return ModelError(f"{self._file(name)} {problem}")

    def read(self, name: str) -> bytes:
        data = self._read(name)
        self._check(name, hashlib.sha256(data).hexdigest())
        # ONNX names a file of weights under this key, and a runtime would read whichever it names.
        if name.endswith(".onnx") and b"location" in data:
            raise self.error(name, "points to another file, and must hold its weights itself")
        return data

    def tensors(self, name: str) -> Tensors:
        try:
            return safetensors.numpy.load(self.read(name))
        except (safetensors.SafetensorError, KeyError) as error:
            raise self.error(name, f"is not valid: {one_line(error)}") from error

    @cached_property
    def head_weights(self) -> Tensors:
        """The encoder's, which are most of the file, are only hashed."""
        if not self._file(WEIGHTS).is_file():
            raise self.error(WEIGHTS, "is missing")
        try:
            # Opened first, so that a file which is replaced meanwhile fails the check.
            with (
                safetensors.safe_open(self._file(WEIGHTS), "numpy") as stored,
                ThreadPoolExecutor(1) as pool,
            ):
                checked = pool.submit(self._check_in_place, WEIGHTS)
                names = [name for name in stored.keys() if not name.startswith("encoder.")]  # noqa: SIM118
                tensors = {name: stored.get_tensor(name) for name in names}
                checked.result()
        except (safetensors.SafetensorError, OSError, TypeError) as error:
            self.read(WEIGHTS)  # It names a file that is damaged.
            raise self.error(WEIGHTS, f"is not valid: {one_line(error)}") from error
        return tensors

    @cached_property
    def memory_shape(self) -> tuple[int, int]:
        """An image's (tokens, width). Without a transformer, only the weights tell the width."""
        tokens, size = self.spec.encoder.tokens, self.spec.decoder or self.spec.encoder.transformer
        if size:
            return tokens, size.width
        output = self.head_weights.get("output.weight")
        if output is None or output.ndim != 2:
            raise self.error(WEIGHTS, f"doesn't fit {SPEC}: it has no output.weight")
        return tokens, output.shape[1]

    @cached_property
    def familiar(self) -> Familiar | None:
        if FAMILIAR not in self.files:
            return None
        try:
            return Familiar.checked(self.tensors(FAMILIAR), self.memory_shape[1])
        except ValueError as error:
            raise self.error(FAMILIAR, f"is not valid: {error}") from error

    @cached_property
    def probe(self) -> Tensors:
        """`pixels`, and the reference's answers for them."""
        probe, spec = self.tensors(PROBE), self.spec
        splits = len(spec.grades) - 1
        count = len(probe["pixels"]) if probe.get("pixels") is not None else 0
        shapes: dict[str, tuple[int, ...]] = {
            "pixels": spec.preprocessing.shape,
            spec.output_name: spec.output_shape,
        }
        if spec.decoder:
            shapes |= {"logits": (splits, len(spec.grades)), "margins": (splits,)}
        if not spec.decoder or "probabilities" in probe:
            shapes["probabilities"] = (len(spec.grades),)
        for key, shape in shapes.items():
            if not count or key not in probe or probe[key].shape != (count, *shape):
                raise self.error(SPEC, f"doesn't fit the {key} in {PROBE}")
        return probe

    def int8_probe(self, backend: str) -> Tensors:
        """The `memory` that this back end's int8 encoder gave for the probe, when it was made.

        In format 1, a model with another head than Ord2Seq has its `logits` instead.
        """
        file = _INT8_BY_BACKEND[backend][-1]
        stored = self.tensors(file)
        name, shape = "memory", (len(self.probe["pixels"]), *self.memory_shape)
        if "logits" in stored and not self.spec.decoder:
            name, shape = "logits", self.probe["logits"].shape
        if name not in stored or stored[name].shape != shape:
            raise self.error(SPEC, f"doesn't fit the {name} in {file}")
        return {name: stored[name]}

    def familiar_limit(self, backend: str, precision: str) -> float | None:
        """On a familiar image's distance. int8's rounding moves every image a little further."""
        calibration, first = self.spec.calibration, self.members[0]
        if not (calibration and calibration.familiar_limit and first.familiar):
            return None
        if precision != "int8":
            return calibration.familiar_limit
        # A calibration can't run TensorRT's int8, so its file keeps what that adds to some images.
        rounding = first.tensors(INT8_TENSORRT).get("rounding") if backend == "tensorrt" else None
        if rounding is None:
            return calibration.familiar_limit_int8 or calibration.familiar_limit
        mean = first.familiar.mean
        if not rounding.size or rounding.shape[1:] != mean.shape or not np.isfinite(rounding).all():
            raise first.error(SPEC, f"doesn't fit the rounding in {INT8_TENSORRT}")
        return calibration.familiar_limit + float(first.familiar.distances(mean + rounding).mean())

    def _open_student(self) -> ModelFolder:
        if self._prefix:
            raise self.error(SPEC, "is not valid: a student can't be a cascade")
        student = ModelFolder(self.name, STUDENT, self.path)
        self.read(STUDENT + SPEC)  # Its checksum ties the student's files to this model's id.
        if student.spec.grades != self.spec.grades:
            raise student.error(SPEC, f"has other grades than {SPEC}")
        return student

    def _file(self, name: str) -> Path:
        return self._home / (self._prefix + name)

    def _check(self, name: str, checksum: str) -> None:
        if checksum != self.spec.checksums[name]:
            raise self.error(name, f"is damaged: it doesn't match its checksum in {SPEC}")

    def _check_in_place(self, name: str) -> None:
        """In one call, which needs the interpreter's lock only at its start."""
        with (
            self._file(name).open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        ):
            self._check(name, hashlib.sha256(mapped).hexdigest())

    def _read(self, name: str, limit: int | None = None) -> bytes:
        path = self._file(name)
        try:
            if not path.is_file():
                raise self.error(name, "is missing")
            if limit and path.stat().st_size > limit:
                raise self.error(name, f"is larger than {limit:,} bytes")
            return path.read_bytes()
        except OSError as error:
            raise self.error(name, f"can't be read: {one_line(error)}") from error
