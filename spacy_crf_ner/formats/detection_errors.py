"""Errors that name the type of a file that no format matches."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from ..errors import InputError, MissingAnnotationError
from .documents.containers import OLE_SIGNATURE
from .source import Source

_PICTURE = "this is a picture. Extract its text with an OCR program."
_NO_ANNOTATION = "this is not a text file of annotations. Export them as CSV or JSON."
# Maps file signatures to error messages. Signatures are tested only on data with
# control bytes, so that text starting with "MZ" is not matched.
_BINARY_SIGNATURES = {
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|.{257}ustar[\0 ]"
    rb"|7z\xbc\xaf|Rar!\x1a|MSCF\0|!<arch>": "this is an archive. Unpack it.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF.{4}WEBP|BM.{4}\0{4}|8BPS"
    rb"|.{4}ftyp(hei|mif1|avif)|\0\0\x01\0|\0{3}\x0c(jP|JXL)|AT&TFORM": _PICTURE,
    rb"ID3[\x02-\x04]|\xff[\xfb\xf3\xf2\xf1]|RIFF.{4}(WAVE|AVI )|fLaC|OggS|FORM.{4}AIF"
    rb"|.{4}ftyp|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75": (
        "this is audio or video. Transcribe it, or export its subtitles."
    ),
    rb"\x7fELF|MZ|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba\xbe|\0asm": (
        "this is an executable program, not a document."
    ),
    rb"SQLite format 3\0|.{4}Standard (Jet|ACE) DB|.{8}DUCK": (
        "this is an SQLite or other database. Export its table as CSV."
    ),
    rb"!BDN": "this is an Outlook data file. Export its mail as .msg, .eml or mbox.",
    rb"\x78\x9f\x3e\x22": "this is a TNEF (winmail.dat) archive. Unpack it.",
    rb".{60}BOOKMOBI": "this is a Kindle book. Convert it to EPUB.",
    rb"\xffWPC": "this is a WordPerfect document. Save it as .docx.",
    rb"wOF[F2]|OTTO|\0\x01\0\0\0": "this is a font, not a document.",
    rb"PK\x03\x04.{26}mimetype.{0,40}opendocument\.spreadsheet": (
        "this is an OpenDocument spreadsheet. Save it as .xlsx or CSV."
    ),
    rb"PK\x03\x04.*xl/workbook\.bin": (
        "this is a binary Excel workbook. Save it as .xlsx or CSV."
    ),
    rb"PK\x03\x04.*Index/[\w-]+\.iwa": (
        "this is an Apple iWork file. Export it as .docx, .pptx, .xlsx or PDF."
    ),
    rb"PK\x03\x04": (
        "this is a ZIP archive or package, not a text file. Unpack it, or export its "
        "content as CSV or JSON."
    ),
}
# Maps each markup type to a regex for the start of the file, and to its file suffixes.
_MARKUP_TYPES = {
    "XML": (
        r"<\?xml\s|<!DOCTYPE\s+\w+\s+(PUBLIC|SYSTEM|\[)",
        (".xml", ".rss", ".atom", ".tei", ".fb2", ".xlf", ".xliff", ".tmx", ".ttml"),
    ),
    "LaTeX": (r"(%.*\s+)*+\\document(class|style)[\[{]", (".tex", ".latex", ".ltx")),
    "BibTeX": (r"@(?i:article|book|inproceedings|misc)\{[^\s,]+,", (".bib",)),
    "an iCalendar file": (r"BEGIN:VCALENDAR\s*\n", (".ics", ".ical")),
    "a vCard file": (r"BEGIN:VCARD\s*\n", (".vcard",)),
    "PostScript": (r"%!PS", (".ps", ".eps")),
    "reStructuredText": (None, (".rst",)),
    "AsciiDoc": (None, (".adoc", ".asciidoc")),
    "wiki markup": (None, (".mediawiki", ".wikitext", ".textile")),
    "an unsupported subtitle format": (r"<SAMI>|\{\d+\}\{\d+\}", (".sami",)),
    "PEM or PGP data": (r"-----BEGIN (?!PGP SIGNED)[A-Z ]+-----\s*\n", ()),
}
_SVG = re.compile(r"\s*(<[?!][^>]*>\s*)*+<svg[\s>]")
_ROOT_ELEMENT = re.compile(r"<([\w:.-]+)[^<>]*>\s*<")
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")
# Maximum number of distinct control characters in a text file, which may use some as
# delimiters.
_MAX_DISTINCT_CONTROLS = 10
_JSON_EXAMPLE = '{"text": "Ann left", "entities": [[0, 3, "PER"]]}'
# Each entry is a line pattern, the most similar format, and conversion advice.
_NEAREST_FORMATS = [
    (
        r"^<|</\w+>",
        "enamex",
        'Mark each entity as <ENAMEX TYPE="PER">Ann</ENAMEX>, or write JSON Lines such '
        f"as {_JSON_EXAMPLE}.",
    ),
    (
        r"^(\S+[/|]\w+\s+){2}",
        "word-tags",
        "Tag the words outside entities O, as in Ann/B-PER left/O.",
    ),
    (
        r"^([^\t ,;]+[\t ,;]){1,9}\d{1,3}$",
        "columns",
        "If the numbers are tags, map them to names, as in "
        "`tag_names='O,B-PER,I-PER'`.",
    ),
    (
        r"\t|^\S+( \S+)?$",
        "columns",
        "It needs a column of tags such as O and B-PER: name one with `tag_column`.",
    ),
    (
        "",
        "json",
        f"Write each text on a line with its entities, as in {_JSON_EXAMPLE}.",
    ),
]


class UnknownFormatError(InputError):
    """No format matches the file. Errors within a matched format are `InputError`s."""


class _UnknownLayoutError(UnknownFormatError, MissingAnnotationError):
    """No format of annotations matches a text file, which may be plain text."""


def reject_binary_file(source: Source) -> None:
    """Raise `UnknownFormatError`, naming the file type, unless `source` is text."""
    if reason := _describe_binary(source):
        raise UnknownFormatError(source.name, None, reason)


def _describe_binary(source: Source) -> str | None:
    if source.start.startswith(OLE_SIGNATURE):
        return _describe_compound_file(source)
    if source.start.startswith((b"%PDF-", b"{\\rtf")):
        return _NO_ANNOTATION
    if _CONTROL_CHARACTER.search(source.start[:4096].decode("latin-1")):
        for signature, reason in _BINARY_SIGNATURES.items():
            if re.match(signature, source.start, re.DOTALL):
                return reason
    start = source.head[:4096]
    if _SVG.match(start):
        return _PICTURE
    if _has_binary_characters(start):
        return "this is binary data, not a text file. If it is text, set `encoding`."
    return None


def is_binary(source: Source) -> bool:
    """Return whether `source` starts with binary data, without decoding it."""
    is_wide_text = source.start.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    if is_wide_text or source.options.encoding:
        return False
    return _has_binary_characters(source.start[:4096].decode("latin-1"))


def _has_binary_characters(text: str) -> bool:
    # Text logs can contain NUL characters, so require a NUL in the first 8 characters,
    # or more than 8 NULs.
    if "\0" in text[:8] or text.count("\0") > 8:
        return True
    return len(set(_CONTROL_CHARACTER.findall(text))) > _MAX_DISTINCT_CONTROLS


def _describe_compound_file(source: Source) -> str:
    is_workbook = "Workbook".encode("utf-16-le") in source.start
    # An encrypted .docx, .pptx or .xlsx file is stored in an OLE container.
    if "EncryptedPackage".encode("utf-16-le") in source.start or (
        source.suffix in (".xlsx", ".xlsm") and not is_workbook
    ):
        return "this Office file is encrypted. Save it without its password."
    if is_workbook or source.suffix == ".xls":
        return "this is an old Excel workbook (.xls). Save it as .xlsx."
    return "this is an old Office file. Save it as .docx, .pptx or .xlsx."


def reject_unsupported_markup(source: Source) -> None:
    """Raise `UnknownFormatError` if unannotated `source` is unsupported markup."""
    if not source.options.annotated and (markup_type := _get_markup_type(source)):
        reason = (
            f"this is {markup_type}, which is not supported. Convert it to HTML or "
            "plain text, or tag it with its markup using `format='documents'`."
        )
        raise UnknownFormatError(source.name, None, reason)


def _get_markup_type(source: Source) -> str | None:
    text = source.head.strip()
    for markup_type, (signature, suffixes) in _MARKUP_TYPES.items():
        if source.suffix in suffixes or (signature and re.match(signature, text)):
            return markup_type if text else None
    root = _ROOT_ELEMENT.match(text)
    return "XML or HTML" if root and text.endswith(f"</{root[1]}>") else None


def reject_code_fence(source: Source) -> None:
    """Raise `InputError` if a data file is wrapped in a Markdown code fence."""
    is_prose = not source.options.annotated and source.suffix in ("", ".txt")
    if not is_prose and source.head.startswith("```"):
        reason = "this is a code fence. Delete the opening and closing ``` lines."
        raise source.make_error(1, reason)


def make_unknown_layout_error(source: Source) -> InputError:
    """Return an error with the first lines of `source` and the most similar format."""
    lines = [line[:200] for line in source.nonblank_lines[:20]]
    nearest_format, advice = next(
        (name, advice)
        for pattern, name, advice in _NEAREST_FORMATS
        if sum(bool(re.search(pattern, line)) for line in lines) > len(lines) / 2
        or not pattern
    )
    reason = (
        "no known layout of annotations is in this file, which starts "
        f"{' ⏎ '.join(lines[:3])[:100]!r}. The nearest is {nearest_format!r}. {advice}"
    )
    return _UnknownLayoutError(source.name, None, reason)
