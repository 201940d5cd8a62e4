"""Tests PDF text extraction on documents that are built from drawing operators."""

import json
import logging
import random
import re
import subprocess
import sys
import textwrap
from itertools import product

import pytest

from spacy_crf_ner import convert, tag
from spacy_crf_ner.errors import CrfNerError

FULL_PAGE_IMAGE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n"
LOGO = "q 40 0 0 40 50 740 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q\n"
# The font /U draws these characters for the codes A, B, C and so on.
UNICODE_CHARACTERS = "山田太郎はに住むדולימשה¹²ﬁ"
SUPPLIERS = [
    ["Supplier", "City", "Contact"],
    ["Siemens", "Munich", "Ann Lee"],
    ["General Motors", "New York", "Omar Haddadi"],
    ["Barclays", "London", "Helen Marsh"],
    ["Toyota", "Nagoya", "Kenji Morishita"],
    ["Royal Dutch Shell", "The Hague", "Laura Benedetti"],
    ["Nokia", "Espoo", "Peter Becker"],
    ["Airbus", "Toulouse", "Maria Gonzalez"],
]
LEFT_PARAGRAPH = (
    "The committee heard a statement from Helen Marsh about the harbour, and asked "
    "for a second survey of the northern wall before the winter."
)
RIGHT_PARAGRAPH = (
    "In a separate session the council thanked Omar Haddadi for his work on the "
    "budget, which was adopted without any further debate."
)


def build_pdf(
    *contents, page_entries="", catalog_entries="", extra_objects=(), trailer=""
):
    """Return a PDF with one page per content stream. PDFium rebuilds the xref table."""
    mappings = "".join(
        f"<{65 + index:02X}> <{ord(character):04X}>\n"
        for index, character in enumerate(UNICODE_CHARACTERS)
    )
    cmap = f"{len(UNICODE_CHARACTERS)} beginbfchar\n{mappings}endbfchar"
    widths = f"/FirstChar 65 /LastChar 90 /Widths [{'1000 ' * 26}]"
    font = "<< /Type /Font /Subtype /Type1 /BaseFont"
    fonts = (
        f"/F {font} /Helvetica >> /M {font} /Courier >> "
        f"/U {font} /Custom {widths} /ToUnicode 3 0 R >>"
    )
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog_entries} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} >>",
        build_stream(cmap),
    ]
    for content in contents:
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] {page_entries} "
            f"/Resources << /Font << {fonts} >> >> /Contents {len(objects) + 2} 0 R >>",
            build_stream(content),
        ]
    body = "".join(
        f"{object_id} 0 obj\n{value}\nendobj\n"
        for object_id, value in enumerate([*objects, *extra_objects], 1)
    )
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF".encode()


def build_stream(data):
    return f"<< /Length {len(data)} >>\nstream\n{data}\nendstream"


def draw_text(text, x=72, y=700, size=10, font="F"):
    """Return the operators that draw the lines of `text`, 1.2 em apart."""
    if font == "U":
        codes = {ord(c): 65 + index for index, c in enumerate(UNICODE_CHARACTERS)}
        text = text.translate(codes)
    lines = " T* ".join(f"({line}) Tj" for line in text.split("\n"))
    return f"BT /{font} {size} Tf {1.2 * size} TL {x} {y} Td {lines} ET\n"


def draw_table(rows, order="cell", column_width=120, padding=0, alignment=0):
    """Return the operators that draw `rows` by "cell", by "line" or by "column".

    `alignment` is 0 for cells at the top of their row, 0.5 for centered, 1 for bottom.
    """
    lines, row_y = [], 700
    for row in rows:
        cells = [cell.split("\n") for cell in row]
        line_count = max(map(len, cells))
        for column_index, cell in enumerate(cells):
            y = row_y - 12 * alignment * (line_count - len(cell))
            x = 72 + column_width * column_index
            lines += [(line, x, y - 12 * index) for index, line in enumerate(cell)]
        row_y -= 12 * line_count + padding
    if order != "cell":
        lines.sort(key=lambda line: -line[2] if order == "line" else line[1])
    return "".join(draw_text(*line) for line in lines)


def split_blocks(text):
    """Split `text` into blocks at blank lines and page breaks."""
    return re.split(r"\n\n|\n\f", text.removesuffix("\n\f"))


@pytest.fixture
def tag_pdf(ruler, tmp_path):
    def tag_pdf(data, nlp=ruler, **options):
        (tmp_path / "a.pdf").write_bytes(data)
        tag(nlp, tmp_path / "a.pdf", output_path := tmp_path / "out.jsonl", **options)
        return list(map(json.loads, output_path.read_bytes().splitlines()))

    return tag_pdf


@pytest.fixture
def read_blocks(tag_pdf):
    def read_blocks(*contents, **options):
        (row,) = tag_pdf(build_pdf(*contents, **options))
        return split_blocks(row["text"])

    return read_blocks


def test_entities_have_page_numbers_and_scanned_pages_are_reported(tag_pdf, caplog):
    caplog.set_level(logging.INFO)
    data = build_pdf(
        draw_text("We met Ann\nLee and Jean-\nLuc."),
        FULL_PAGE_IMAGE,
        draw_text("They were all in Os-\nlo."),
        FULL_PAGE_IMAGE + draw_text("Scanned with a phone", y=20),
    )
    rows = tag_pdf(data, each="entity")
    assert [(row["entity"], row["page"]) for row in rows] == [
        ("Ann Lee", 1),
        ("Oslo", 3),
    ]
    assert "Jean-Luc" in rows[0]["context"]
    assert re.search(r"need OCR: 2 .*a\.pdf:2, .*a\.pdf:4", caplog.text)


@pytest.mark.parametrize("order", ["cell", "column"])
@pytest.mark.parametrize("padding", [0, 4, 10])
def test_table_cells_are_separate_blocks(read_blocks, order, padding):
    blocks = read_blocks(draw_table(SUPPLIERS, order, padding=padding))
    rows = SUPPLIERS if order == "cell" else zip(*SUPPLIERS, strict=True)
    assert blocks == [cell for row in rows for cell in row]


@pytest.mark.parametrize(
    "order, padding, alignment",
    [
        ("cell", 0, 0),
        ("cell", 6, 0),
        ("cell", 4, 0.5),
        ("cell", 6, 1),
        ("line", 6, 0),
        ("line", 12, 0),
    ],
)
def test_wrapped_cell_is_one_block(read_blocks, order, padding, alignment):
    rows = [[textwrap.fill(cell, 11) for cell in row] for row in SUPPLIERS]
    blocks = read_blocks(draw_table(rows, order, 70, padding, alignment))
    assert blocks == [cell for row in SUPPLIERS for cell in row]


@pytest.mark.parametrize(
    "rows, order, column_width, padding",
    [
        ([["A", "B"], ["Deutsche\nBank", "Bonn"], ["Sony", "Oslo"]], "line", 160, 10),
        ([["A", "B"], ["Deutsche\nBank", "Bonn"], ["Sony", "Oslo"]], "cell", 160, 10),
        ([["Royal Dutch\nShell", "London"], ["Sony", "Oslo"]], "line", 70, 0),
        (
            [["Bank of Italy", "City of Rome"], ["Isle of Man", "Museum of Art"]],
            "line",
            160,
            0,
        ),
        (
            [["A", "B"], ["Rio\nTinto", "C"], ["Tata\nSteel", "New\nYork"], ["D", "E"]],
            "line",
            160,
            10,
        ),
        ([["Suppliers"], ["Siemens", "Munich"], ["Sony", "Oslo"]], "cell", 160, 0),
    ],
)
def test_small_table_has_one_block_per_cell(
    read_blocks, rows, order, column_width, padding
):
    blocks = read_blocks(draw_table(rows, order, column_width, padding))
    assert blocks == [cell.replace("\n", " ") for row in rows for cell in row]


def test_signature_blocks_preserve_line_breaks(read_blocks):
    signatures = ["Ann Lee\nDirector", "Bob Ray\nTreasurer"]
    assert read_blocks(draw_table([signatures], column_width=250)) == signatures


def test_cells_in_one_text_object_are_separate_blocks(read_blocks):
    content = (
        "BT /F 10 Tf 12 TL 72 700 Td [(General) -280 (Motors) -1500 (Detroit)] TJ "
        "T* [(Siemens) -4500 (Munich)] TJ ET"
    )
    assert read_blocks(content) == ["General Motors", "Detroit", "Siemens", "Munich"]


def test_narrow_cell_gap_is_detected_by_column_alignment(read_blocks):
    rows = [["11", "Siemens"], ["12", "Johnson Group"], ["13", "Nokia"], ["14", "Sony"]]
    blocks = read_blocks(draw_table(rows, column_width=13.5))
    assert blocks == [cell for row in rows for cell in row]


def test_monospaced_table_is_split_at_runs_of_spaces(read_blocks):
    text = "\n".join(f"{company:19}{city}" for company, city, _ in SUPPLIERS)
    blocks = read_blocks(draw_text(text, font="M"))
    assert blocks == [cell for row in SUPPLIERS for cell in row[:2]]


@pytest.mark.parametrize("font, width", [("F", 30), ("M", 24), ("M", 45)])
def test_justified_paragraph_is_one_block(read_blocks, font, width):
    paragraph = f"{LEFT_PARAGRAPH[:-1]} and {RIGHT_PARAGRAPH.lower()}"
    content = ""
    for index, line in enumerate(textwrap.wrap(paragraph, width)):
        word_spacing = 6 * (width + 2 - len(line)) / max(line.count(" "), 3)
        content += f"{word_spacing} Tw " + draw_text(
            line, y=700 - 12 * index, font=font
        )
    assert read_blocks(content) == [paragraph]


def test_justified_line_of_two_words_is_not_a_table_row(read_blocks):
    lines = ["It was sent on to them", "Group by the new clerk"]
    content = draw_text(lines[0], font="M")
    content += "BT /M 10 Tf 72 688 Td [(American) -3000 (Insurance)] TJ ET "
    content += draw_text(lines[1], y=676, font="M")
    assert read_blocks(content) == [f"{lines[0]} American Insurance {lines[1]}"]


def test_overflowing_coordinates_preserve_page_text(read_blocks):
    overflow = "q " + "99999999 0 0 99999999 0 0 cm " * 6 + draw_text("x") + " Q "
    blocks = read_blocks(overflow + draw_text("Oslo"), draw_text("Ann Lee"))
    assert {"Oslo", "Ann Lee"} <= set(blocks)


def test_double_spaced_paragraph_is_one_block(read_blocks):
    lines = textwrap.wrap(LEFT_PARAGRAPH, 44)
    content = "".join(draw_text(line, y=700 - 23 * i) for i, line in enumerate(lines))
    assert read_blocks(content) == [LEFT_PARAGRAPH]


def test_heading_and_paragraphs_are_separate_blocks(read_blocks):
    content = draw_text("Ann Lee", y=714, size=14)
    content += draw_text(textwrap.fill(LEFT_PARAGRAPH, 50))
    content += draw_text(textwrap.fill(RIGHT_PARAGRAPH, 50), y=658)
    assert read_blocks(content) == ["Ann Lee", LEFT_PARAGRAPH, RIGHT_PARAGRAPH]


@pytest.mark.parametrize("right_offset", [0, 5, -12])
def test_columns_drawn_line_by_line_are_read_column_by_column(
    read_blocks, right_offset
):
    columns = [LEFT_PARAGRAPH, RIGHT_PARAGRAPH], [RIGHT_PARAGRAPH, LEFT_PARAGRAPH]
    lines = []
    for paragraphs, x, y in zip(
        columns, (72, 300), (700, 700 - right_offset), strict=True
    ):
        text = "\n\n".join(textwrap.fill(paragraph, 44) for paragraph in paragraphs)
        lines += [(line, x, y - 12 * i) for i, line in enumerate(text.split("\n"))]
    lines.sort(key=lambda line: -line[2])
    blocks = read_blocks("".join(draw_text(*line) for line in lines))
    assert blocks == [*columns[0], *columns[1]]


def test_paragraph_is_merged_across_columns_with_footnote(read_blocks):
    lines = textwrap.wrap(LEFT_PARAGRAPH, 44)
    content = draw_text("\n".join(lines[:2]), y=200)
    content += draw_text("See the minutes of the council", y=160, size=8)
    content += draw_text("\n".join(lines[2:]), x=320)
    assert read_blocks(content) == [LEFT_PARAGRAPH, "See the minutes of the council"]


@pytest.mark.parametrize("page_label", ["{}", "Page {} of 3", "- {} -"])
def test_entity_across_page_break_excludes_headers_and_page_numbers(
    tag_pdf, page_label
):
    bodies = [
        "The report on the harbour was signed by Helen",
        "Marsh in the spring. It was then sent to Oslo\nand presented to the govern-",
        "ment by Ann Lee.",
    ]
    contents = [
        draw_text("Annual Report", y=760)
        + draw_text(body)
        + draw_text(page_label.format(page_number), 300, 40)
        for page_number, body in enumerate(bodies, 1)
    ]
    (row,) = tag_pdf(data := build_pdf(*contents))
    assert split_blocks(row["text"]) == [
        "Annual Report",
        "The report on the harbour was signed by Helen\fMarsh in the spring.",
        "Annual Report",
        "It was then sent to Oslo and presented to the government\fby Ann Lee.",
        "Annual Report",
    ]
    rows = tag_pdf(data, each="entity")
    assert [(row["entity"], row["page"]) for row in rows] == [
        ("Oslo", 2),
        ("Ann Lee", 3),
    ]


def test_english_model_predicts_one_entity_across_page_break(tag_pdf):
    data = build_pdf(
        draw_text("The agreement with the council was signed on Monday by Helen")
        + draw_text("1", 300, 40),
        draw_text("Harbour Review", y=760, size=8)
        + draw_text("Marsh, who then flew to London.")
        + draw_text("2", 300, 40),
    )
    rows = tag_pdf(data, "english", each="entity")
    assert {("Helen Marsh", 1), ("London", 2)} <= {
        (row["entity"], row["page"]) for row in rows
    }


def test_multipage_table_preserves_cell_boundaries_and_numbers(read_blocks):
    pages = [[["1", "Signed by the board"]], [["2", "Held by the bank"]]]
    contents = [draw_table(rows) for rows in pages]
    assert read_blocks(*contents) == [cell for (row,) in pages for cell in row]


@pytest.mark.parametrize(
    "marked_text, expected",
    [
        ("Ann Lee^1^, Wei Li^2,3^ and Bo Ek^a,*^", ["Ann Lee, Wei Li and Bo Ek"]),
        ("Ann Lee^1^ Omar Haddadi^2^", ["Ann Lee", "Omar Haddadi"]),
        ("^1^Oslo University", ["Oslo University"]),
        ("It is in Oslo.^12^ Ann Lee* said so.", ["It is in Oslo. Ann Lee said so."]),
        ("On the 4^th^, 50 m^2^ cost 10^6^.", ["On the 4th, 50 m² cost 10⁶."]),
    ],
)
def test_superscript_marks_are_removed(read_blocks, marked_text, expected):
    states = "/F 10 Tf 0 Ts", "/F 7 Tf 4 Ts"
    runs = enumerate(marked_text.split("^"))
    operators = " ".join(f"{states[index % 2]} ({run}) Tj" for index, run in runs)
    assert read_blocks(f"BT 72 700 Td {operators} ET") == expected


def test_unicode_superscripts_are_removed_and_ligatures_expanded(read_blocks):
    content = (
        "BT 72 700 Td /F 10 Tf (Ann Lee) Tj /U 10 Tf (P) Tj /F 10 Tf ( of Shef) Tj "
        "/U 10 Tf (R) Tj /F 10 Tf (eld) Tj ET"
    )
    assert read_blocks(content) == ["Ann Lee of Sheffield"]


def test_overlapping_accents_are_composed(read_blocks):
    content = (
        r"BT /F 10 Tf 72 700 Td [(M) -111 (\310) 444 (uller, Mar) 27 (\302) 305 "
        r"(\365a, Fran) -83 (\313) 416 (cois, x ^ y)] TJ ET"
    )
    assert read_blocks(content) == ["Müller, María, François, x ^ y"]


@pytest.mark.parametrize(
    "text, expected",
    [
        ("the govern-\nment", "the government"),
        ("in Spring-\nfield", "in Springfield"),
        ("the INTERNATION-\nALLY known", "the INTERNATIONALLY known"),
        ("a London-\nbased firm", "a London-based firm"),
        ("a state-\nowned firm", "a state-owned firm"),
        ("a long-\nstanding rule", "a long-standing rule"),
        ("to Ban Ki-\nmoon", "to Ban Ki-moon"),
        ("to Kim Jong-\nun", "to Kim Jong-un"),
        ("to Lee Mar-\nvin", "to Lee Marvin"),
        ("on Mon-\nday with Hein-\nrich", "on Monday with Heinrich"),
        ("the NATO-\nrun co-\nfounder", "the NATO-run co-founder"),
        ("at Coca-\nCola", "at Coca-Cola"),
        ("of COVID-\n19", "of COVID-19"),
        ("her mother-\nin-law", "her mother-in-law"),
        ("the pre-\nand post-war years", "the pre- and post-war years"),
        ("Rolls-royce or Rolls-\nroyce", "Rolls-royce or Rolls-royce"),
        ("a database or data-\nbase", "a database or database"),
    ],
)
def test_line_end_hyphen_is_kept_only_in_compounds(read_blocks, text, expected):
    assert read_blocks(draw_text(text)) == [expected]


@pytest.mark.parametrize(
    "rotation, matrix",
    [
        (90, "1 0 0 1 0 0"),
        (90, "0 1 -1 0 792 0"),
        (180, "-1 0 0 -1 612 792"),
        (270, "0 -1 1 0 -180 792"),
        (0, "0 1 -1 0 792 0"),
    ],
)
def test_rotated_page_has_the_same_blocks(read_blocks, rotation, matrix):
    content = draw_table(SUPPLIERS) + draw_text(
        textwrap.fill(LEFT_PARAGRAPH, 50), y=560
    )
    blocks = read_blocks(f"{matrix} cm {content}", page_entries=f"/Rotate {rotation}")
    assert sorted(blocks) == sorted(read_blocks(content))
    assert LEFT_PARAGRAPH in blocks


def test_diagonal_watermark_is_a_separate_block(read_blocks):
    watermark = "q 0.7 0.7 -0.7 0.7 90 640 cm " + draw_text("DRAFT COPY", 0, 0, 20)
    content = f"{watermark} Q {draw_text(textwrap.fill(LEFT_PARAGRAPH, 50))}"
    assert read_blocks(content) == [LEFT_PARAGRAPH, "DRAFT COPY"]


@pytest.mark.parametrize("is_vertical", [False, True])
def test_japanese_lines_are_joined_without_a_space(read_blocks, is_vertical):
    text = "山田太郎は山田に住む" * 2 + "山田太郎は山田"
    content = ""
    for index, character in enumerate(text):
        line_index, offset = divmod(index, 11)
        x, y = 72 + 10 * offset, 700 - 14 * line_index
        if is_vertical:
            x, y = 500 - 14 * line_index, 700 - 10 * offset
        content += draw_text(character, x, y, font="U")
    assert read_blocks(content) == [text]


def test_right_to_left_cells_are_in_logical_order(read_blocks):
    content = draw_text("דוד לוי"[::-1], 100, font="U")
    content += draw_text("משה לוי"[::-1], 300, font="U")
    assert sorted(read_blocks("3 Tw " + content)) == ["דוד לוי", "משה לוי"]


def test_form_field_values_are_read_except_passwords_and_checkboxes(read_blocks):
    fields = ["/Tx /V (Ann Lee)", "/Tx /Ff 8192 /V (secret)", "/Btn /V /Yes", "/Tx"]
    widgets = [
        f"<< /Subtype /Widget /Rect [150 690 300 712] /T (field{index}) /FT {field} >>"
        for index, field in enumerate(fields)
    ]
    references = "[6 0 R 7 0 R 8 0 R 9 0 R]"
    blocks = read_blocks(
        draw_text("Applicant"),
        page_entries=f"/Annots {references}",
        catalog_entries=f"/AcroForm << /Fields {references} >>",
        extra_objects=widgets,
    )
    assert blocks == ["Applicant", "Ann Lee"]


def test_random_layouts_preserve_all_words(read_blocks):
    generator = random.Random(0)
    positions = list(product(range(20, 500, 150), range(20, 780, 6)))
    words, contents = [], []
    for _ in range(30):
        content = ""
        # PDFium removes a glyph that is drawn twice at one position.
        for x, y in generator.sample(positions, generator.randrange(40)):
            line = [f"w{len(words) + i}x" for i in range(generator.randrange(1, 7))]
            content += draw_text(" ".join(line), x, y, generator.choice([8, 8, 9]))
            words += line
        contents.append(content)
    text = "".join(read_blocks(*contents))
    assert sorted(re.findall(r"w\d+x", text)) == sorted(words)


@pytest.mark.parametrize(
    "content",
    [
        FULL_PAGE_IMAGE,
        FULL_PAGE_IMAGE + draw_text("RECEIVED 4 May 2021", y=400),
        FULL_PAGE_IMAGE
        + draw_text("Case 12, Document 7", y=770)
        + draw_text("A-1", y=20),
    ],
)
def test_scanned_pdf_without_body_text_is_rejected(tag_pdf, content):
    with pytest.raises(CrfNerError, match=r"a\.pdf.*no text.*scan.*OCR"):
        tag_pdf(build_pdf(content, content))


@pytest.mark.parametrize(
    "content, expected",
    [
        (LOGO + draw_text("Oslo"), "Oslo"),
        (FULL_PAGE_IMAGE + draw_text("Ann Lee\nOslo", y=400), "Ann Lee\nOslo"),
    ],
)
def test_text_page_with_image_is_not_classified_as_scanned(
    read_blocks, content, expected
):
    assert read_blocks(content) == [expected]


def test_encrypted_and_truncated_files_are_rejected(tag_pdf):
    keys = f"/O <{'1' * 64}> /U <{'2' * 64}>"
    trailer = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 {keys} >>"
    with pytest.raises(CrfNerError, match="encrypted"):
        tag_pdf(build_pdf(draw_text("Oslo"), trailer=trailer))
    with pytest.raises(CrfNerError, match="read as a PDF"):
        tag_pdf(b"%PDF-1.4 cut")


def test_pdf_is_rejected_as_annotated_data(tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(build_pdf(draw_text("Oslo")))
    with pytest.raises(CrfNerError, match="a PDF has no annotation"):
        convert(path, format="pdf")


def test_concurrent_reads_return_identical_text(tmp_path):
    """The threads run in a subprocess, because a PDFium race causes a segfault."""
    (tmp_path / "a.pdf").write_bytes(build_pdf(*[draw_table(SUPPLIERS)] * 8))
    script = """
        import gc, json, sys
        from concurrent.futures import ThreadPoolExecutor
        import spacy
        from spacy_crf_ner import tag

        def read_text(thread_index):
            nlp = spacy.blank("en")
            nlp.add_pipe("entity_ruler").add_patterns([{"label": "A", "pattern": "a"}])
            texts = set()
            for index in range(5):
                tag(nlp, "a.pdf", output_path := f"{thread_index}-{index}.jsonl")
                with open(output_path) as file:
                    texts.add(json.load(file)["text"])
                gc.collect(1)
            return texts

        sys.setswitchinterval(1e-4)
        with ThreadPoolExecutor(6) as executor:
            print(json.dumps([*set().union(*executor.map(read_text, range(6)))]))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    (text,) = json.loads(result.stdout)
    assert split_blocks(text) == [cell for row in SUPPLIERS for cell in row] * 8


def test_canonical_name_column_follows_page(ruler, tmp_path):
    (tmp_path / "a.pdf").write_bytes(build_pdf(draw_text("We met Ann Lee.")))
    tag(ruler, tmp_path / "a.pdf", tmp_path / "out.csv", each="entity")
    header, row = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert header.endswith(",context,page,canonical_name")
    assert row.endswith(",1,Ann Lee")
