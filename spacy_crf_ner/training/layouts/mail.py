"""Generators of mail headers, greetings, signatures and postal addresses."""

from ...tokens.name_types import NameType
from ..segments import Segment
from . import values
from .rendering import Piece, build_segment, join_pieces
from .sampler import CorpusSampler
from .values import draw_boolean, draw_integer, fill_pattern, pick

_POSTAL_CODES = [
    "#####",
    "#####",
    "#####",
    "####",
    "####",
    "######",
    "###-####",
    "##-###",
    "#####-###",
    "#### ^^",
    "### ##",
    "^#^ #^#",
    "^^# #^^",
    "^^## #^^",
    "^#^ #^^",
    "#####-####",
    "####-###",
    "^-#####",
    "^## ^#^#",
]
_STREETS = [
    "%# {} Street",
    "%## {} Road",
    "% {} Avenue",
    "%### {} Blvd",
    "%# {} Lane",
    "%## {} Drive",
    "%# {} St",
    "%# {} Close",
    "%## {} Way",
    "% {} Place",
    "%# {} Terrace",
    "%# Rue {}",
    "%# avenue de {}",
    "{}straße %#",
    "{}weg %",
    "{}gasse %#",
    "{}straat %#",
    "{}laan %##",
    "{}gatan %#",
    "{}vej %#",
    "Via {} %#",
    "Calle {} %##",
    "Av. {} %###",
    "Rua {}, %##",
    "ul. {} %#",
    "Jl. {} No. %#",
    "%-%-%# {}",
    "PO Box %###",
    "ул. {}, д. %#",
]
_UNITS = ["Suite %##", "Apt %^", "Unit %#", "Floor %", "Flat %#", "Building ^"]
_MESSAGE_RULES = ["-----", "----- ", "---------- ", "--- "]


def generate_mail_header(sampler: CorpusSampler) -> Piece:
    words = sampler.words
    is_inverted = bool(sampler.full_names) and draw_boolean(0.65)
    # Commas cannot separate names that contain one, unless the names are quoted.
    quote = pick(["", "", "", "", "", '"', '"', "'"])
    separator = pick(["; "] * 6 + [";"] if is_inverted else [", ", ", ", "; "])
    if quote and draw_boolean(0.5):
        separator = ", "
    address_template = pick(["", "", "", "", " <{}>", " <{}>", " [mailto:{}]", " ({})"])

    def draw_recipient() -> Piece:
        if draw_boolean(0.04):
            return values.draw_mail_address()
        name = _draw_inverted_name(sampler) if is_inverted else sampler.draw_person()
        address = address_template and address_template.format(
            values.draw_mail_address()
        )
        return [quote, name, quote, address]

    sender_key, to_key, copy_key, date_key, subject_key = words.header_keys
    if draw_boolean(0.4):
        keys = [pick([sender_key, to_key, to_key, copy_key, pick(words.list_captions)])]
    else:
        optional_keys = [to_key, to_key, copy_key, date_key, subject_key]
        keys = [
            sender_key,
            *dict.fromkeys(k for k in optional_keys if draw_boolean(0.5)),
        ]
    colon = pick([": "] * 6 + [":\t", ":\t", ":  ", ":    ", ":"])
    lines: list[Piece] = []
    if len(keys) > 1 and draw_boolean(0.2):
        rule = pick(_MESSAGE_RULES)
        lines.append(rule + pick(words.message_captions) + rule[::-1])
    for key in keys:
        value: Piece
        if key == date_key:
            value = sampler.mark_number(values.draw_date())
        elif key == subject_key:
            topic = pick([sampler.draw_phrase(), sampler.draw_title(words.headings)])
            value = [pick(["", "", "Re: ", "RE: ", "FW: ", "Fwd: "]), topic]
        else:
            count = 1 if key == sender_key else pick([1, 1, 2, 2, 3, 4, 6])
            value = join_pieces(separator, (draw_recipient() for _ in range(count)))
        lines.append([key, colon, value])
    return join_pieces("\n", lines)


def generate_name_index(sampler: CorpusSampler) -> Piece:
    """Return "Surname, Given" names as the first cells of rows."""
    separator = pick(["\t", "\t", "    ", " | "])
    like = sampler.draw_mention()
    has_second_cell = draw_boolean(0.6)
    rows: list[Piece] = []
    for _ in range(draw_integer(2, 4)):
        name = _draw_inverted_name(sampler)
        rows.append(
            [name, separator, sampler.draw_mention(like)] if has_second_cell else name
        )
    return join_pieces("\n", rows)


def generate_greeting(sampler: CorpusSampler) -> Piece:
    words = sampler.words
    name: Piece = sampler.draw_person()
    if sampler.full_names and draw_boolean(0.7):
        tokens, label, _ = pick(sampler.full_names)
        name = Segment((tokens[0].rstrip(),), label)
        if words.honorifics and draw_boolean(0.35):
            # Some schemes include an honorific in the name.
            honorific = build_segment(pick(words.honorifics), None)
            name = [honorific, " ", Segment(tokens[-1:], label)]
    elif draw_boolean(0.4):
        name = pick(words.audiences)
    ending = pick([",\n\n", ",\n\n", ",\n", ", ", "!\n", "! ", ":\n\n", "\n\n"])
    body: Piece = [*sampler.draw_sentence()] if draw_boolean(0.6) else ""
    return [pick(words.greetings), " ", name, ending, body]


def generate_signature(sampler: CorpusSampler) -> Piece:
    words = sampler.words
    pieces: list[Piece] = []
    if draw_boolean(0.15):
        pieces += *sampler.draw_sentence(), "\n\n"
    if draw_boolean(0.85):
        closing = pick(words.closings)
        if draw_boolean(0.33):
            closing = closing.title()
        pieces += (
            closing,
            pick([",\n", ",\n", ",\n", "\n", "\n", ",\n\n", "\n\n", ", "]),
        )
    lines: list[Piece] = [sampler.draw_person()]
    if draw_boolean(0.75):
        lines.append(pick(words.job_titles))
    organizations = sampler.mentions_by_type.get(NameType.organization)
    if organizations and draw_boolean(0.55):
        lines.append(pick(organizations))
    pieces += join_pieces(pick(["\n"] * 8 + [" | ", ", "]), lines)
    if sampler.places and draw_boolean(0.1):
        pieces += "\n", _draw_address(sampler, ", ")
    if draw_boolean(0.25):
        pieces += "\n", pick(words.phone_keys), values.draw_phone_number()
    if draw_boolean(0.15):
        pieces += "\n", pick([values.draw_mail_address, values.draw_url])()
    return pieces


def generate_address(sampler: CorpusSampler) -> Piece:
    separator = pick(["\n", "\n", "\n", ", ", ", ", ", ", ", ", " "])
    address = _draw_address(sampler, separator)
    if separator != " " and draw_boolean(0.3):
        name_type = pick([NameType.person, NameType.person, NameType.organization])
        if addressees := sampler.mentions_by_type.get(name_type):
            is_person = name_type is NameType.person
            addressee = sampler.draw_person() if is_person else pick(addressees)
            return [addressee, separator, address]
    if separator == ", " and draw_boolean(0.4):
        return [pick(sampler.words.address_captions), " ", address, pick([".", ""])]
    return address


def _draw_inverted_name(sampler: CorpusSampler) -> Segment:
    """Return "Surname, Given" as one entity, sometimes with a middle initial."""
    tokens, label, _ = pick(sampler.full_names)
    # A hyphenated surname and a particle such as "van" stay together.
    surname = tokens[1:] if len(tokens) != 3 or tokens[1].islower() else tokens[-1:]
    given_name = pick(sampler.full_names).tokens[0]
    ending = pick([given_name[:-1]] * 7 + [""])
    if ending:
        return Segment((*surname, ", ", ending), label)
    initial = fill_pattern(pick(["^.", "^.", "^"]))
    return Segment((*surname, ", ", given_name, initial), label)


def _draw_address(sampler: CorpusSampler, separator: str) -> Piece:
    """Return an address. Schemes disagree on streets, so these are unannotated."""
    street = fill_pattern(pick(_STREETS)).format(sampler.draw_street_name())
    if draw_boolean(0.15):
        street = f"{fill_pattern(pick(_UNITS))}, {street}"
    city, code = pick(sampler.places), fill_pattern(pick(_POSTAL_CODES))
    region = build_segment(fill_pattern(pick(["^^", "^^", "^^^"])), None)
    common_localities: list[Piece] = [[code, " ", city], [city, " ", code]]
    localities: list[Piece] = [
        *common_localities * 4,
        [city, " ", region, " ", code],
        [city, ", ", region, " ", code],
        [city, ", ", pick(sampler.places), " ", code],
        [city, pick([separator, " - "]), code],
        city,
    ]
    lines = [build_segment(street, None), pick(localities)]
    if draw_boolean(0.85):
        lines.append(pick(sampler.places))
    return join_pieces(separator, lines)
