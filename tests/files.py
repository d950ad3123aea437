"""Write small files with each field's own library."""

import av
import nibabel
import numpy as np
import pydicom
import rasterio
from PIL import Image

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 5e5, 0, -2, 4e6)}


def geotiff(path, values, mask=None, colormap=None, **profile):
    bands = np.moveaxis(np.atleast_3d(values), -1, 0)
    count, height, width = bands.shape
    size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", **({"driver": "GTiff"} | size | UTM | profile)) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
        if colormap:
            file.write_colormap(1, colormap)
    return path


def palette_image(path, indices, colors, **options):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette([level for i in range(256) for level in colors.get(i, (0, 0, 0))])
    image.save(path, **options)
    return path


def nifti(path, values, affine, unit="mm"):
    image = nibabel.Nifti1Image(values, affine)
    image.header.set_xyzt_units(unit, "sec")
    nibabel.save(image, path)
    return path


def dicom(path, values, **tags):
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.SOPClassUID, dataset.SeriesInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    dataset.set_pixel_data(values, "MONOCHROME2", 16)
    dataset.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def video(path, frames, codec, stored="yuv420p", given="rgb24", sound=False, prepare=None):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 20)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], stored
        track = file.add_stream("pcm_s16le", 8000, layout="mono") if sound else None
        if prepare:
            prepare(file, stream)
        for index, pixels in enumerate(frames):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, given)))
            if track:
                quiet = av.AudioFrame.from_ndarray(np.zeros((1, 400), np.int16), "s16", "mono")
                quiet.sample_rate, quiet.pts = 8000, 400 * index
                file.mux(track.encode(quiet))
        file.mux(stream.encode())
    return path


def with_hole(path, start=0.4, end=0.6):
    """As a download that stopped leaves a file whose room was set aside."""
    data = bytearray(path.read_bytes())
    first, last = int(start * len(data)), int(end * len(data))
    data[first:last] = bytes(last - first)
    path.write_bytes(data)
    return path
