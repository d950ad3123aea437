"""Formats that fcmseg does not read, so that an error can name them."""

from pathlib import Path

_SIGNATURES = {
    b"%PDF": "PDF",
    b"%!PS": "PostScript",
    b"8BPS": "Photoshop",
    b"gimp xcf": "GIMP",
    b"v/1\x01": "OpenEXR",
    b"#?RADIANCE": "Radiance HDR",
    b"\x89HDF": "HDF5 or netCDF",
    b"\x0e\x03\x13\x01": "HDF4",
    b"CDF": "netCDF",
    b"SIMPLE  =": "FITS",
    b"NRRD": "NRRD",
    b"ZISRAW": "Zeiss CZI",
    b"\xda\xce\xbe\x0a": "Nikon ND2",
    b"\x93NUMPY": "NumPy",
    b"MATLAB": "MATLAB",
    b"\xff\x0a": "JPEG XL",
    b"\0\0\0\x0cJXL ": "JPEG XL",
    b"\x01\xda": "SGI",
    b"qoif": "QOI",
    b"DDS ": "DirectDraw",
    b"EHFA_HEADER": "ERDAS Imagine",
    b"AT&TFORM": "DjVu",
    b"PK\3\4": "ZIP",
    b"FLV\1": "Flash video",
}
# Most of these are TIFF inside, where the first image is a thumbnail.
_CAMERA_RAW = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw")
_SUFFIXES = {
    **dict.fromkeys(_CAMERA_RAW, "camera raw"),
    **dict.fromkeys((".mha", ".mhd"), "MetaImage"),
    **dict.fromkeys((".mgh", ".mgz"), "FreeSurfer"),
    **dict.fromkeys((".mpg", ".mpeg", ".mts", ".m2ts", ".ts"), "MPEG stream"),
    **dict.fromkeys((".dm3", ".dm4"), "Gatan"),
    **{".svg": "SVG", ".eps": "PostScript", ".lif": "Leica LIF", ".mrc": "MRC", ".ico": "icon"},
    **dict.fromkeys((".hdr", ".img"), "Analyze or ENVI"),
    **{".pcx": "PCX", ".wmv": "Windows Media", ".ecw": "ECW"},
}


def name_of(path: Path, head: bytes) -> str | None:
    by_content = (name for signature, name in _SIGNATURES.items() if head.startswith(signature))
    return next(by_content, None) or _SUFFIXES.get(path.suffix.lower())
