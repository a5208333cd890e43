"""A document cites the file and the row or page that it came from, and never a user's author."""

import json
from pathlib import Path

from engine.corpus import reader
from engine.corpus.cleaning import Cleaning
from engine.corpus.selection import Selection
from tests.test_file_formats import pdf_file, read, xls_file

SPEECH = '<SPEAKER ID=1 NAME="Roth-Behrendt">\nWe should all vote for this report.\n'


def citations(reading):
    documents = reading.groups[0].documents
    return [found.cite(at) for found in documents for at in range(len(found.paragraphs))]


def test_a_row_is_numbered_as_a_spreadsheet_shows_it():
    table = 'id,text\n1,"The bus is late.\nIt is full too."\n\n2,The pool is too cold.\n'
    assert citations(read("a.csv", table)) == ["a.csv, row 2", "a.csv, row 2", "a.csv, row 4"]
    assert citations(read("a.csv", f"sep=,\n{table}"))[-1] == "a.csv, row 4"
    assert citations(read("a.xls", xls_file()))[0] == "a.xls, row 2"


def test_an_answer_cites_its_question_where_several_are_read():
    reading = read("a.csv", "Good,Bad\nThe staff,The pool\n", text_columns=("Good", "Bad"))
    assert citations(reading) == ['a.csv, row 2, column "Good"', 'a.csv, row 2, column "Bad"']


def test_json_cites_an_item_or_a_line():
    rows = [json.dumps({"text": text}) for text in ("It is late.", "It is full.")]
    assert citations(read("a.json", f"[{','.join(rows)}]"))[1] == "a.json, item 2"
    assert citations(read("a.jsonl", "\n\n".join(rows)))[1] == "a.jsonl, line 3"


def test_each_paragraph_of_a_pdf_keeps_its_page_when_others_are_dropped():
    pages = [[(500, text)] for text in ("The bus is late.", "[deleted].", "The pool is cold.")]
    assert citations(read("a.pdf", pdf_file(pages))) == ["a.pdf, page 1", "a.pdf, page 3"]


def test_other_documents_cite_a_paragraph():
    assert citations(read("a.txt", "It is late.\n\nIt is full."))[1] == "a.txt, paragraph 2"


def test_a_file_called_after_one_speaker_is_hidden_for_all_of_them():
    talk = "Bob Roe: It is late.\nAnn Lee: It is full.\n" * 2
    reading = read("Ann Lee.txt", talk)
    assert citations(reading)[0] == "[name] 1.txt, named speaker 1"
    assert "Lee" not in repr(list(reading.groups[0].documents))


def test_only_a_published_speech_cites_its_speaker():
    assert citations(read("ep-00-03-16.txt", SPEECH)) == ["ep-00-03-16.txt, speech 1"]
    published = reader.read(Selection((Path("ep-00-03-16.txt"),)), Cleaning(public=True))
    assert citations(published) == ["Roth-Behrendt, 16 Mar 2000"]
