"""Reads the text of a PDF, with a form feed after each page."""

import threading
from contextlib import closing
from functools import cache
from itertools import accumulate
from typing import IO, Any

from ..record import ParsedFile
from ..source import MAX_ROW_LENGTH, Source
from .document import build_document, import_library, open_document
from .pdf_forms import iter_field_values, load_forms
from .pdf_glyphs import DIAGONAL, GlyphReader
from .pdf_layout import build_blocks
from .pdf_pages import Page, join_pages
from .pdf_segments import build_segments

# PDFium is not thread-safe, even across documents. Every PDFium object is created and
# closed under this lock, so that no finalizer calls PDFium from another thread.
_PDFIUM_LOCK = threading.Lock()
# Thresholds for classifying a page as a scan: the minimum image fraction of the page
# area, the margin fraction of the page height in which overlay text (a stamp) is
# ignored, and the maximum character count of that text.
_MIN_SCAN_AREA_FRACTION = 0.4
_STAMP_MARGIN_FRACTION = 0.15
_MAX_STAMP_LENGTH = 400


def read_pdf(source: Source) -> ParsedFile:
    """Read `source` as one document. Raises `InputError` if it has no text."""
    pdfium = import_library(source, "pypdfium2")
    pages, scanned_page_numbers, text_length, has_content = [], [], 0, False
    with (
        open_document(source, "a PDF") as file,
        _PDFIUM_LOCK,
        closing(_open_document(source, pdfium, file)) as document,
    ):
        load_forms(document)
        for page_number, pdfium_page in enumerate(document, 1):
            with closing(pdfium_page):
                pages.append(page := _read_page(pdfium, pdfium_page))
                page_length = sum([len(block.text) for block in page.blocks])
                page_length += sum(map(len, page.field_values))
                if page_length <= _MAX_STAMP_LENGTH and _is_scanned_page(
                    pdfium, pdfium_page, page
                ):
                    scanned_page_numbers.append(page_number)
                    has_content |= bool(page.field_values)
                else:
                    has_content |= page_length > 0
            if (text_length := text_length + page_length) > MAX_ROW_LENGTH:
                raise source.make_length_error(None, "the text")
    if not has_content:
        reason = "no text other than a stamp" if text_length else "no text"
        raise source.make_error(
            None, f"this PDF has {reason}. If it is a scan, run OCR on it first."
        )
    for page_number in scanned_page_numbers:
        source.record_repair("scanned PDF pages that need OCR", page_number)
    texts = join_pages(pages)
    page_starts = list(accumulate(map(len, texts[:-1]), initial=0))
    return build_document(source, "".join(texts), "a PDF", page_starts)


def _open_document(source: Source, pdfium: Any, file: IO[bytes]) -> Any:
    try:
        return pdfium.PdfDocument(file)
    except pdfium.PdfiumError as error:
        if error.err_code != pdfium.raw.FPDF_ERR_PASSWORD:
            raise
        reason = "this PDF is encrypted. Save it without its password."
        raise source.make_error(None, reason) from None


@cache
def _get_glyph_reader(pdfium: Any) -> GlyphReader:
    return GlyphReader(pdfium.raw)


def _read_page(pdfium: Any, pdfium_page: Any) -> Page:
    with closing(pdfium_page.get_textpage()) as text_page:
        glyphs = _get_glyph_reader(pdfium).read_glyphs(text_page)
        blocks = build_blocks(build_segments(glyphs)) if glyphs else []
    left, bottom, right, top = pdfium_page.get_bbox()
    # The (top, bottom) page edges in baseline coordinates, indexed by orientation.
    edges = [(-top, -bottom), (left, right), (bottom, top), (-right, -left)]
    orientation = blocks[0].lines[0].orientation % DIAGONAL if blocks else 0
    field_values = list(iter_field_values(pdfium.raw, pdfium_page))
    return Page(blocks, *edges[orientation], field_values)


def _is_scanned_page(pdfium: Any, pdfium_page: Any, page: Page) -> bool:
    """Return whether `page` is a scanned image with at most a text stamp."""
    images = pdfium_page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    if not page.blocks:
        return next(images, None) is not None
    central_baselines = {
        round(line.baseline)
        for block in page.blocks
        if page.get_edge_distance(block) > _STAMP_MARGIN_FRACTION
        for line in block.lines
    }
    if len(central_baselines) > 1:
        return False
    width, height = pdfium_page.get_size()
    return sum(map(_get_image_area, images)) >= _MIN_SCAN_AREA_FRACTION * width * height


def _get_image_area(image: Any) -> float:
    """Return the page area of `image`, applying the matrices of its parent forms."""
    area = 1.0
    while image is not None:
        matrix = image.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        image = image.container
    return area
