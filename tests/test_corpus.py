import gzip
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core import text_files
from engine.core.errors import UserError
from engine.core.population import BUILT_IN
from engine.corpus import reader, splitting
from engine.corpus.cleaning import Cleaning
from engine.corpus.document import Corpus, Document
from engine.corpus.formats import prose
from engine.corpus.selection import Selection
from engine.corpus.splitting import divide, size
from engine.workflows.tuning.plan import load_recipe
from tests.conftest import corpus_text


def read(content, recipe=None, name="corpus.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    path = recipe and BUILT_IN.parent / "recipes" / f"{recipe}.toml"
    corpus = reader.read_corpus(Selection((Path(name),)), load_recipe(path).cleaning)
    return [paragraph for document in corpus.documents for paragraph in document.paragraphs]


CLEAN = corpus_text(paragraphs=12)
WRAPPED = "\n\n".join(textwrap.fill(paragraph, 60) for paragraph in CLEAN.split("\n\n"))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n\n", "\n"),
        "\n\n" + CLEAN.replace("\n\n", "  \n \n\n\t") + "\n\n\n",
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        CLEAN.encode("utf-16"),
        WRAPPED,
        WRAPPED.replace("\n", "\r\n"),
    ],
    ids=range(9),
)
def test_ways_of_saving_a_file_give_the_same_paragraphs(saved):
    assert read(saved) == CLEAN.split("\n\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["café", "It’s a naïve crème brûlée – €5.", CLEAN[:40] + "é"])
def test_accents_survive_windows_encodings(encoding, text):
    assert read(text.encode(encoding)) == [text]


def test_a_garbled_word_does_not_change_how_utf_8_is_read():
    assert read("It wasnâ€™t good at the café") == ["It wasn’t good at the café"]


def test_markdown_loses_its_marks():
    page = "---\ntitle: x\n---\n# Views\n\nI **like** [it](http://a.b).\n\n"
    page += "```\ncode\n```\n- One\n- Two"
    assert read(page, name="a.md") == ["Views", "I like it.", "One", "Two"]


def test_a_file_read_in_parts_gives_the_same_paragraphs(monkeypatch):
    monkeypatch.setattr(prose, "_PART", 500)
    assert read(CLEAN) == CLEAN.split("\n\n")
    speeches = [f"This is speech number {n}." for n in range(99)]
    assert read("".join(f"<SPEAKER ID=1>\n{text}\n" for text in speeches)) == speeches


def test_a_large_corpus_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr(splitting, "_SAMPLE_SIZE", 10_000)
    corpus = Corpus([Document(str(n), ("x" * 100,)) for n in range(1000)], [])
    kept = [int(document.id) for document in splitting.trainable(corpus)]
    assert 70 < len(kept) < 130 and 400 < sum(kept) / len(kept) < 600


def test_gzip():
    assert read(gzip.compress(CLEAN.encode()), name="c.TXT.GZ") == CLEAN.split("\n\n")


def test_short_texts_one_a_line_are_not_joined():
    lines = ["Great food", "would not come back", "The staff were kind and the room was warm"] * 5
    assert read("\n".join(lines)) == lines


def test_plato_loses_licence_introduction_cast_speakers_and_notes():
    book = (
        "The Project Gutenberg EBook of Ion\n\n"
        "*** START OF THIS PROJECT GUTENBERG EBOOK ION ***\n\n"
        "INTRODUCTION.\n\nThe translator speaks.\n\nPERSONS OF THE DIALOGUE: Socrates, Ion.\n\n"
        "SCENE: Athens.\n\n\nSOCRATES: Welcome, Ion (Compare Rep.), my friend--are you well?\n\n"
        "BOOK II.\n\nYOUNG SOCRATES: Yes.\n\nEnd of the Project Gutenberg EBook\n\nLicence terms."
    )
    assert read(book, "plato") == ["Welcome, Ion, my friend—are you well?", "Yes."]


def test_verse_becomes_prose_and_keeps_names():
    poem = (
        "Preface.\n\nCHAPTER I\n\n  Krishna.[FN#1]\n  Hear me, O Arjuna, and\n  Know the truth,\n"
        "  Arjuna! Thou shalt know.\n\n  HERE ENDETH CHAPTER I.\n  Entitled so.\n"
    )
    assert read(poem, "gita") == ["Hear me, O Arjuna, and know the truth, Arjuna! Thou shalt know."]


def test_bible_keeps_supplied_words():
    assert read("God’s days.Blessed [is] he.", "bible") == ["God's days. Blessed is he."]


def test_europarl_keeps_only_speech():
    sitting = (
        '<CHAPTER ID=1> Resumption <SPEAKER ID=1 NAME="A">rapporteur. - (DE) Madam President, a '
        "minute' s silence.<P>(The House rose)\n<P>\nThe States' view matters. (Applause) Yes.\n"
        'Report (A5-0100/2000) by Mrs B.\nQuestion Time\n<SPEAKER ID=2 NAME="B">\n. (FR) I agree.'
        "\n<SPEAKER ID=3>\nDE) So do I."
    )
    assert read(sitting) == [
        "Madam President, a minute's silence.",
        "The States' view matters. Yes.",
        "I agree.",
        "So do I.",
    ]


def test_a_long_speech_without_its_full_stop_is_no_heading():
    speech = "We must act. " * 30 + "And soon"
    assert read(f"<SPEAKER ID=1>\n{speech}") == [speech]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (("Очень хорошая еда и быстро. " * 9).encode("cp1251"), "c.txt", "Russian"),
        ("text".encode("utf-16-le"), "c.txt", "unknown encoding"),
        (bytes(range(256)) * 9, "c.csv", "binary"),
        (b"", "c.txt", "empty"),
        (b"", "c.csv", "empty"),
        (b"a,b", "c.xlsx", "not a workbook"),
        (b"not gzip", "c.txt.gz", "Cannot read"),
        (b"{}", "c.rtf", "not read"),
    ],
)
def test_unreadable_files_are_refused_by_cause(content, name, cause):
    with pytest.raises(UserError, match=cause):
        read(content, name=name)


def test_size_limit_applies_after_decompression(monkeypatch):
    monkeypatch.setattr(text_files, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="sample"):
        read(gzip.compress(b"a " * 1000), name="c.txt.gz")


def test_a_folder_skips_copies_and_hidden_files(tmp_path):
    for name, text in {
        "a.txt": CLEAN,
        "copy.txt": CLEAN,
        "c.txt": "Two.",
        "._a.txt": "\0",
        "b.md": "Two.",
    }.items():
        (tmp_path / name).write_text(text)
    corpus = reader.read_corpus(Selection((tmp_path,)), Cleaning())
    assert [document.id for document in corpus.documents] == ["a.txt", "b.md", "c.txt"]


@given(st.lists(st.integers(1, 400), min_size=1, max_size=40), st.integers(0, 99))
def test_shares_are_disjoint_complete_and_even(lengths, seed):
    lengths[0] += 300
    documents = [
        Document(str(d), tuple(f"Document {d} has paragraph {p}." for p in range(length)))
        for d, length in enumerate(lengths)
    ]
    division = divide(documents, 2, seed)
    parts = [*division.shares, division.held_out]
    words = sorted(" ".join(text for part in parts for passage in part for text in passage).split())
    assert words == sorted(" ".join(text for d in documents for text in d.paragraphs).split())
    first, second = (sum(map(size, share)) for share in division.shares)
    assert abs(first - second) < 0.07 * (first + second)
    assert division.held_out


def test_many_small_documents_stay_whole():
    documents = [Document(str(d), (f"{d} a " * 200, f"{d} b " * 200)) for d in range(100)]
    first, second = (
        {passage[0].split()[0] for passage in share} for share in divide(documents, 2, 0).shares
    )
    assert first and not first & second
