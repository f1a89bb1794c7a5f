"""Tell an image's format from its first bytes, and which file names promise an image."""

from __future__ import annotations

import re

HEAD_BYTES = 132  # DICOM's mark comes after a preamble of 128.

RAW_MESSAGE = "camera RAW is not supported: develop it to JPEG or TIFF first"
RAW_EXTENSIONS = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mos .mrw .nef .nrw .orf .pef .raf .rw2 "
    ".rwl .sr2 .srf .srw .x3f".split()
)
EXTENSIONS = RAW_EXTENSIONS | frozenset(
    ".apng .avif .bmp .dcm .dib .dicom .gif .heic .heif .hif .ima .j2c .j2k .jfi .jfif .jif .jp2 "
    ".jls .jpe .jpeg .jpf .jpg .jpx .jxl .mpo .pbm .pfm .pgm .pjp .pjpeg .png .pnm .ppm .qoi "
    ".tif .tiff .webp".split()
)

# The first match wins: a DICOM preamble may hold a TIFF header, and CR2 starts as TIFF does.
_SIGNATURES = {
    name: re.compile(pattern, re.DOTALL)
    for name, pattern in {
        "DICOM": rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00(?:UL|CS|UI|OB|[\x02-\x40]\0\0\0)",
        "JPEG": rb"\xff\xd8\xff",
        "PNG": rb"\x89PNG\r\n\x1a\n",
        "RAW": rb"II\*\x00.{4}CR|IIR[OS]|MMOR|IIU\x00|FUJIFILMCCD|FOVb|\x00MRM|.{6}HEAPCCDR"
        rb"|.{4}ftypcrx ",
        "TIFF": rb"II[*+]\x00|MM\x00[*+]",
        "WEBP": rb"RIFF.{4}WEBP",
        "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1(?:.{4}){1,6}avi[fs])",
        "HEIC": rb".{4}ftyp(?:he[iv][cxms]|m[is]f1)",
        "GIF": rb"GIF8[79]a",
        "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
        "JPEG2000": rb"\xff\x4f\xff\x51|\x00\x00\x00\x0cjP  \r\n\x87\n",
        "PPM": rb"P[1-6fF]\s+[\d#]",
        "QOI": rb"qoif",
        "JPEGXL": rb"\xff\x0a|\x00\x00\x00\x0cJXL \r\n\x87\n",
        # A BMP without its mark: the header's size, then the width, height, one plane and a depth.
        "DIB": rb"(?:\x0c\0\0\0.{4}|[\x28\x34\x38\x40\x6c\x7c]\0\0\0.{8})\x01\0"
        rb"[\x01\x04\x08\x10\x18\x20]\0",
    }.items()
}


def sniff(head: bytes) -> str | None:
    """The format of a file that starts with `head`, if it is an image's."""
    return next((name for name, mark in _SIGNATURES.items() if mark.match(head)), None)
