"""What `model.json` holds, with the range that each value may take."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from ..errors import InputError
from .calibration import Calibration, Count, Rule, Share
from .tree import MAX_GRADES, Tree

FORMAT_VERSION = 3

Head = Literal["ord2seq", "softmax", "sord", "corn", "poe"]
Fit = Literal["squash", "crop", "pad"]
Frame = Literal["first", "middle"]
# A square's side, or the height and the width. msgspec crashes on a bounded int or a pair.
Size = int | tuple[int, ...]
Heads = Annotated[int, Meta(ge=1, le=64)]
Width = Annotated[int, Meta(ge=1, le=16384)]


def sides_of(size: Size) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[1])


class Preprocessing(Struct, frozen=True, forbid_unknown_fields=True):
    """How a picture becomes the pixels that the model sees.

    It is fitted to a canvas of `size` with a `margin` all round, of which the centre is taken.
    Without `enlarge`, no side is stretched, and a small picture is mirrored to fill the canvas.

    `srgb` converts a picture from its colour profile. The levels are the values that are black and
    white in a deep image which doesn't state its depth. With no `white_level`, each is
    stretched over its own range. `trim` first takes off a border of one colour.

    `reduced_decode` lets every codec skip detail that the resize would lose, as JPEG's always does.
    `dicom_geometry` applies the shape of DICOM's pixels, and its shutters. `frame` is the one of a
    volume or a loop that is graded; with none, such a file is refused.
    """

    size: Size = 224
    fit: Fit = "squash"
    margin: Annotated[int, Meta(ge=0, le=1024)] = 0
    enlarge: bool = True
    srgb: bool = False
    black_level: float = 0.0
    white_level: float | None = None
    trim: bool = False
    reduced_decode: bool = False
    dicom_geometry: bool = False
    frame: Frame | None = None

    def __post_init__(self) -> None:
        sides = [self.size] * 2 if isinstance(self.size, int) else self.size
        if len(sides) != 2 or not all(8 <= side <= 4096 for side in sides):
            raise ValueError("the size is a side, or a height and a width, from 8 to 4096")
        if self.white_level is not None and not 0 < self.white_level - self.black_level < math.inf:
            raise ValueError("white_level must be a number above black_level")

    @property
    def sides(self) -> tuple[int, int]:
        """The height and the width."""
        return sides_of(self.size)

    @property
    def shape(self) -> tuple[int, int, int]:
        return (*self.sides, 3)

    @property
    def canvas(self) -> tuple[int, int]:
        """The sides before the margin is taken off."""
        height, width = self.sides
        return height + 2 * self.margin, width + 2 * self.margin

    @property
    def side_to_decode(self) -> int:
        """What a reader that can skip detail must keep. A border may be half of the picture."""
        return max(self.canvas) * (2 if self.trim else 1)


class DecoderSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """The size of the decoder. The encoder's layers share its width, heads and `ffn`."""

    layers: Annotated[int, Meta(ge=1, le=64)] = 2
    width: Width = 256
    heads: Heads = 8
    ffn: Width = 1024

    def __post_init__(self) -> None:
        if self.heads < 1 or self.width % self.heads:
            raise ValueError(f"a width of {self.width} can't be split into {self.heads} heads")


class EncoderSpec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What `encoder.onnx` holds, apart from the backbone's name.

    `transformer` and `one_pass` are for another head than Ord2Seq, which has no `decoder`.
    """

    layers: Annotated[int, Meta(ge=0, le=64)]
    tokens: Annotated[int, Meta(ge=1, le=65536)]
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    stage: Annotated[int, Meta(ge=0)] | None = None
    transformer: DecoderSpec | None = None
    one_pass: bool = False


class Cascade(Struct, frozen=True, forbid_unknown_fields=True):
    """The model is a teacher, and grades only the images that its student is unsure of.

    engine/members.py says what `tilt` is. It was chosen on `images` images, to keep `max_changed`.
    """

    tilt: Annotated[float, Meta(ge=0, le=100)]
    max_changed: Share
    images: Annotated[int, Meta(ge=1)]
    changed: (
        Share  # Of those images: the grade, or if more often the referral, isn't the teacher's.
    )
    passed_on: Share
    referrals: bool = False  # Whether doubt about `flagged` passes an image on too.
    subjects: Count | None = None
    promised: Share | None = None  # The most that change, of new subjects' images.


class ModelSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """All of `model.json`. What an earlier format lacked defaults to what its models do."""

    format_version: int = FORMAT_VERSION
    grades: Annotated[tuple[str, ...], Meta(min_length=2, max_length=MAX_GRADES)]
    head: Head
    tree: Any
    alpha: Annotated[float, Meta(ge=0, le=1)] | None
    temperature: Annotated[float, Meta(ge=1e-3, le=1e3)]
    decoder: DecoderSpec | None
    backbone: str
    encoder: EncoderSpec
    preprocessing: Preprocessing
    int8_weight_bits: Literal[7, 8] | None = None  # Of the int8 encoder, if there is one.
    calibration: Calibration | None = None
    cascade: Cascade | None = None
    training: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    checksums: dict[str, str] = {}

    def __post_init__(self) -> None:
        if len(set(self.grades)) < len(self.grades) or not all(self.grades):
            raise ValueError("each grade needs a name of its own")
        decodes = self.head == "ord2seq"
        if any((part is None) == decodes for part in (self.tree, self.alpha, self.decoder)):
            raise ValueError(
                "tree, alpha and decoder are set for ord2seq, and null for other heads"
            )
        try:
            Tree.of(len(self.grades), self.tree)
        except InputError as error:
            raise ValueError(str(error)) from error
        if self.calibration:
            self.calibration.check_scale(self.grades)
        elif self.cascade:
            raise ValueError("a cascade needs a calibration")

    def with_frame(self, frame: Frame | None) -> ModelSpec:
        """A frame that the user names comes before the model's own."""
        if frame not in (None, *get_args(Frame)):
            raise InputError(f"frame must be first or middle, not {frame!r}")
        chosen = frame or self.preprocessing.frame
        return replace(self, preprocessing=replace(self.preprocessing, frame=chosen))

    @property
    def rule(self) -> Rule:
        return self.calibration.rule if self.calibration else "walk"

    @property
    def cuts(self) -> tuple[float, ...] | None:
        return self.calibration.cuts if self.calibration else None

    @property
    def offsets(self) -> tuple[float, ...] | None:
        return self.calibration.offsets if self.calibration else None

    @property
    def output_name(self) -> str:
        """What `encoder.onnx` gives."""
        return "memory" if self.decoder else "logits"

    @property
    def output_shape(self) -> tuple[int, ...]:
        """Of that output, for one image."""
        if self.decoder:
            return self.encoder.tokens, self.decoder.width
        if self.head == "corn":
            return (len(self.grades) - 1,)
        return (len(self.grades),)
