"""The pictures that the report shows of one image."""

from fcmseg.batch.jobs import ImageJob
from fcmseg.batch.journal import IMAGE, MASK, SMALL
from fcmseg.io.formats.handler import Handler
from fcmseg.io.formats.photos import encode_jpeg
from fcmseg.io.geometry import Geometry
from fcmseg.io.layer import Layer
from fcmseg.palettes import distinct_palette
from fcmseg.previews import thinned
from fcmseg.subject import Subject

# Pixels on a side, at most, in the report: of a card; of the large picture; and of that where a
# browser can show the input itself
CARD, LARGE, BESIDE_THE_INPUT = 200, 2048, 1024


def of(subject: Subject, job: ImageJob, png: Handler) -> dict[str, bytes]:
    result = subject.result
    large, layer = thinned(result.labelled, LARGE), result.label_layer()
    if not (png.can_hold(layer) and large.labels.shape == result.image.shape):
        indexed = large.labels, distinct_palette()
        layer = Layer(lambda: large.labels, Geometry(), True, lambda: None, indexed=indexed)
    is_shown = not job.frame and is_for_browsers(job.source.name)
    rgb = large.picture(BESIDE_THE_INPUT if is_shown else LARGE)
    card = large.side_by_side(result.model.palette(subject.wanted.palette), CARD)
    return {SMALL: encode_jpeg(card), IMAGE: encode_jpeg(rgb), MASK: png.encode(layer, ".png")}


def is_for_browsers(name: str) -> bool:
    return name.lower().endswith((".jpg", ".jpeg"))
