"""Tests the rules on texts that mark each mention as [text] or [text=expected name]."""

import random
import re

import pytest

from spacy_crf_ner.names.mentions import Mention
from spacy_crf_ner.names.resolution import resolve_names

MARKED_MENTION = re.compile(r"\[(?:([\w-]+)\|)?([^]=]+)(?:=([^]]+))?\]")


def assert_expected_names(marked_text, default_label, language="xx"):
    text, mentions, expected, position = "", [], [], 0
    for match in MARKED_MENTION.finditer(marked_text):
        label, spelling, name = match.groups()
        text += marked_text[position : match.start()] + spelling
        start = len(text) - len(spelling)
        mentions.append(Mention(start, len(text), label or default_label))
        expected.append(name or spelling)
        position = match.end()
    names = resolve_names(text + marked_text[position:], mentions, language)
    assert [names[mention] for mention in mentions] == expected


@pytest.mark.parametrize(
    "marked_text",
    [
        "[Biden=Joe Biden] met [Joe Biden], [Joe=Joe Biden] and [J. Biden=Joe Biden]",
        "[Joe Biden's=Joe Biden] and [Joe\nBiden’s=Joe Biden], [JOE BIDEN=Joe Biden]",
        "[Biden, Joe=Joe Biden] and [President Biden=Joe Biden], [Biden J.=Joe Biden]",
        "[Prime Minister Tony Blair=Tony Blair] and [Mr. Blair=Tony Blair]",
        "[Mr D. Pannick QC=D. Pannick] and Mr [Pannick=D. Pannick]",
        "[John F. Kennedy], [John Kennedy=John F. Kennedy], [JFK=John F. Kennedy]",
        "[J.K. Rowling], [JK Rowling=J.K. Rowling], [J. K. Rowling=J.K. Rowling]",
        "[Jean-Paul Costa] and [J.-P. Costa=Jean-Paul Costa]",
        "[Ursula von der Leyen] and [von der Leyen=Ursula von der Leyen]",
        "[van Gogh, Vincent=Vincent van Gogh] and [Van Gogh=Vincent van Gogh]",
        "[Luiz Lula da Silva] and [Lula=Luiz Lula da Silva]",
        "[Hugo Chavez=Hugo Chávez], [Hugo Chávez], [Cha\u0301\u00advez=Hugo Chávez]",
        '[Edward "Ted" Kennedy] and [Ted Kennedy=Edward "Ted" Kennedy]',
        "[Martin Luther King Jr.] and [King=Martin Luther King Jr.]",
        "[Xi Jinping] and [Xi=Xi Jinping]",
        "Mr [John Smith], Mrs [Mary Smith], Mr [Smith=John Smith], "
        "[Mrs Smith=Mary Smith] and [Smith]",
        "[约瑟夫·拜登]会见[习近平]。[拜登=约瑟夫·拜登]和[习=习近平]主席",
        "[王小明]说,[王先生=王小明]",
        "[M. Macron=Emmanuel Macron] et [Emmanuel Macron] dans la ville",
        "[Angela Merkel] ist die Kanzlerin. [Merkels=Angela Merkel] Rede",
        "[Tarja Halonen] ja [Halosen=Tarja Halonen] mukaan",
        "[Donald Tusk] spotkał się z [Tuskiem=Donald Tusk], "
        "[Donalda Tuska=Donald Tusk]",
        "[Ангелы Меркель=Ангела Меркель], [Ангела Меркель], [Иван Петров], "
        "[Петровым=Иван Петров]",
    ],
)
def test_forms_of_one_person_are_joined(marked_text):
    assert_expected_names(marked_text, "PERSON")


@pytest.mark.parametrize(
    "marked_text",
    [
        "[John Smith], [Jane Smith], [Smith], [J. Smith] and [Mr Smith]",
        "[John Smith], [Mr Smith] and [Mrs Smith]",
        "Mr [Smith=Mr Smith] and Mrs [Smith=Mrs Smith]",
        "Mr [John Smith] and Mrs [Smith]",
        "[John Smith], and Mr and Mrs [Smith=Mr and Mrs Smith]",
        "[Ron Paul], [Paul Ryan] and [Paul]",
        "[George H. W. Bush], [George W. Bush] and [Bush]",
        "[George Herbert Walker Bush] and [George Walker Bush]",
        "[Donald Trump], [Donald Trump Jr.] and [Trump]",
        "[Martin Luther] and [Martin Luther King]",
        "[Henry VII], [Henry VIII] and [Henry]",
        "[Brian Kerr] and [B.]",
        "[Andrew Lee] and [Al]",
        "[Barack Obama] and the [Obamas]",
        "[M. Smith] and [Pan Gongsheng]",
        "[Andrea Meier] und der [Andreas]",
        "[Ivan Horvat] je kako [Ivana Horvat] i [Ivana Kos]",
        "[Иван Петров], [Анна Петрова] и [Петрова]",
        "[王先生]和[王女士]",
    ],
)
def test_forms_of_different_people_are_not_joined(marked_text):
    assert_expected_names(marked_text, "PER")


@pytest.mark.parametrize(
    "marked_text",
    [
        "[Apple=Apple Inc.], [Apple Inc.], [Apple, Incorporated=Apple Inc.]",
        "[Apple Inc.], [Apple Ltd] and [Apple]",
        "[Siemens AG], [Siemens=Siemens AG], [Bosch GmbH & Co. KG], "
        "[Bosch=Bosch GmbH & Co. KG]",
        "[ПАО «Газпром»] и [«Газпрома»=ПАО «Газпром»], [Газпром=ПАО «Газпром»]",
        "[腾讯=腾讯有限公司]即[腾讯有限公司]",
        "[Google's=Google], [McDonald’s=McDonald's] and [the Times'=Times]",
        "[The World Health Organization=World Health Organization] said. "
        "[WHO=World Health Organization] and [The Who]",
        "[Federal Bureau of Investigation] and "
        "[F.B.I.=Federal Bureau of Investigation]",
        "[Kurdistan Workers' Party] ([PKK=Kurdistan Workers' Party])",
        "[BKA=Bundeskriminalamt] ([Bundeskriminalamt])",
        "[GlaxoSmithKline (GSK)=GlaxoSmithKline] and [GSK=GlaxoSmithKline]",
        "[Reuters] ([AFP]), [University of Nairobi] and the [UN]",
        "[University of Nairobi] ([UN=University of Nairobi])",
        "[American Bar Association], [American Bankers Association] and [ABA]",
        "[United Steelworkers] in the [GPE|US]",
        "[GPE|New York], [New York Times], [Manchester United] and [Manchester]",
        "[Die SPD=SPD] und [die Grünen=Grünen], [EU:n=EU], [HDZ-a=HDZ]",
    ],
)
def test_organizations(marked_text):
    assert_expected_names(marked_text, "ORG")


@pytest.mark.parametrize(
    "marked_text",
    [
        "[US=United States], [U.S.=United States], [the United States'=United States] "
        "and [the USA=United States]",
        "[US], [U.S.=US] and [Upper Silesia]",
        "[ORG|European Union] and [EU=European Union]",
        "[New South Wales] and [NSW=New South Wales]",
        "[Sudan], [South Sudan], [Washington] and [Washington State]",
        "[La Paz], [El Salvador], [Salvador], [Le Havre], [Los Angeles], [las vegas]",
        "[The Hague], [the Hague=The Hague] and The [Hague=The Hague]",
        "[St John's], [London's=London] and [the Netherlands=Netherlands]",
        "[La France=France] et la [France], [l’Italie=Italie]",
        "[Deutschlands=Deutschland] und [Deutschland]",
        "[Москва] и в [Москве=Москва]",
    ],
)
def test_places(marked_text):
    assert_expected_names(marked_text, "GPE")


def test_rules_follow_the_type_of_any_label():
    assert_expected_names(
        "[person_actor|Ann Lee], [person_other|Lee=Ann Lee], [ORG|Lee],"
        " [FAC|the Louvre's=Louvre], [building_hotel|The Ritz=Ritz],"
        " [DATE|the  1990s=the 1990s], [EVENT|the World Cup=World Cup],"
        " [WORK_OF_ART|The Matrix], [other_disease|Parkinson's]",
        None,
    )


def test_default_language_applies_to_text_without_function_words():
    assert_expected_names("[Eva Berg], [Bergs=Eva Berg]", "PER", "sv")
    assert_expected_names("[Eva Berg], [Bergs]", "PER", "en")


def test_random_mentions_get_names_that_do_not_depend_on_their_order():
    pieces = [
        *("Ann", "Lee", "A.", "Mr", "Mrs", "and", "the", "La", "l'", "von", "Jr."),
        *("II", "QC", "Inc.", "US", "Петрова", "王", "先生", "'s"),
        *"&'\",(()-·\u0301ⒶⒷßİ7\n",
    ]
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(
            rng.choice(pieces) + rng.choice(["", " ", " "]) for _ in range(30)
        )
        starts = rng.choices(range(len(text)), k=20)
        mentions = [
            Mention(
                start, start + rng.randint(1, 15), rng.choice(["PER", "ORG", "LOC"])
            )
            for start in starts
        ]
        names = resolve_names(text, mentions, "xx")
        assert names == resolve_names(text, mentions[::-1], "xx")
        for mention in mentions:
            assert names[mention] or text[mention.start : mention.end].isspace()
