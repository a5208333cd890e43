"""Reports and data of sessions whose populations are gone, and whose every text is hostile."""

import csv
import io
import json
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import docx
import openpyxl
import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

import opmine_tui
from engine.core.card import ModelId, SourceFile
from engine.core.comparison import GroupProfile, TextComparison
from engine.core.discovery import CodedRow, Count, Discovery, Quotation, Theme, ThemeView
from engine.core.errors import UserError
from engine.core.insight import Insight, Origin, Score
from engine.core.turn import Answer, Choice, Column, Passage, Pin
from engine.core.views import CorpusSample, Match, ReadPassage, SideCounts, Subject, ViewScore
from engine.corpus.terms import places, terms
from engine.populations import registry
from engine.report import blocks, data, document, methods, office, sections, terminal
from engine.report.digests import HeatMap, digest
from engine.report.evidence import Focus, gather, gather_all
from engine.report.export import FORMATS, export
from engine.sessions.writer import SessionWriter
from engine.stats.session import results_of
from opmine_tui.wording import for_command
from tests.builders import again, fill, ledger, make_turn
from tests.shop import reviews, stand_ins  # noqa: F401

HOSTILE = (
    '=cmd|"/c" <script>alert(1)</script></style><img src=http://a.test/x onerror=alert(2)> '
    "[a](http://a.test) | {{ 7*7 }} ;@SUM(1)"
)
SECRET = "my secret diary entry"


STATEMENT = "Zoos should be closed."
FOR, AGAINST, NEITHER = ViewScore(0.9, 0.05), ViewScore(0.05, 0.9), ViewScore(0.1, 0.1)
LONG_WORD = "Donaudampfschifffahrtsgesellschaftskapitänswitwenrentenauszahlungsstelle"


def ask_the_models(writer):
    turn = make_turn(stems=(f"+{HOSTILE}",), question=HOSTILE, each=40)
    base = ModelId("/home/someone/models/gpt2", "r" * 12)
    columns = [c.model_copy(update={"label": f"@{c.name}<b>|", "base": base}) for c in turn.columns]
    turn = replace(turn, columns=tuple(columns), classes={"divine": ["god"], "-<i>": ["x"]})
    responses = fill(
        turn,
        lambda cell, at: (f" -{HOSTILE} {'god' if cell.population == 'a' else 'dog'}", at / 40),
    )
    responses = [replace(response, copied=False) for response in responses]
    copy = replace(responses[0].completion, text=f" {SECRET} god")
    responses[0] = replace(responses[0], completion=copy, copied=True, keywords=("secret",))
    answers = {"a": Answer("a", columns[0].label, "a", [[0.1, 0.3]], [[0.25, 0.75]])}
    writer.begin(turn)
    writer.add(turn, responses)
    writer.mark(turn, "complete")
    writer.add_choice(Choice(HOSTILE, ["=a", "<b>"], answers, turn.columns[:1], "today"))
    insight = results_of(writer).overall().insights[0]
    for pin in (Pin.of_insight(insight), Pin.of_response(turn, responses[1])):
        writer.pin(pin._replace(note=HOSTILE))
    writer.rate(2, -1, 3)
    writer.pin(Pin.of_passage(1, "A", Passage("<b>.txt", HOSTILE)))


def ask_the_texts(writer, sides, subject=None, has_models=False):
    """Add a turn that read the given sides in each corpus. Only Plato's is public."""
    subject = subject or Subject(STATEMENT, STATEMENT)
    turn = make_turn(list(sides), 2, ("Zoos",) if has_models else (), subject.title)
    columns = [Column.of(registry.find("plato")) if c.name == "plato" else c for c in turn.columns]
    turn = replace(turn, number=writer.turn_count() + 1, columns=tuple(columns), subject=subject)
    writer.begin(turn)
    for name, scores in sides.items():
        words, file = (HOSTILE, "Laws") if name == "plato" else (SECRET, "secret.csv")
        passages = tuple(
            ReadPassage(Match(f"{file}, part {at}", f"{words} {at}", at, at, 0.5), score)
            for at, score in enumerate(scores)
        )
        writer.add_passages(turn, CorpusSample(name, passages, len(scores), 1000, "author"))
    said = fill(turn, lambda *_: " are cruel.")
    writer.add(turn, [replace(response, view=FOR, copied=False) for response in said])
    writer.mark(turn, "complete")
    return writer.turn(turn.number)


def compare_texts(writer):
    number = writer.turn_count() + 1
    turn = replace(make_turn((), stems=()), number=number, question="Groups", kind="comparison")
    source = Origin("texts", (number,), {"=old": "=old", "young": "young"})
    quoted = (Passage("secret.csv", SECRET),)
    found = Insight(source, "keyword", ("=old", "young"), (0.3, 0.1), (0.1, 0.3), 1e-5, 1e-4)
    found = replace(found, term="pizza", quotations=quoted)
    found = replace(found, also=(replace(found, term="pizza oven"),))
    score = Score(0.1, 0.05, "sentiment")
    groups = tuple(GroupProfile(label, 50, 900, 0, 100, score) for label in source.labels)
    read = {"handling": ("Dropped: nothing.",), "sources": (SourceFile("a.csv", "f" * 64),)}
    writer.add_comparison(turn, TextComparison(groups, (found,), "textblob", "", **read))
    return found


def discover_a_theme(writer):
    number = writer.turn_count() + 1
    turn = replace(make_turn(("a",), stems=()), number=number, kind="discovery", status="complete")
    count = Count(SideCounts(1, 0, 0), 2)
    view = ThemeView("a", count, "silent", (Quotation(SECRET, "secret.csv", "for", 0),), (count,))
    theme = Theme(HOSTILE, (HOSTILE,), (view,), count, "silent", (count,))
    discovery = Discovery({"a": HOSTILE}, "respondent", True, (theme,), periods=("2024",))
    row = CodedRow("a", "secret.csv", "2024-01-01", SECRET, 0, 1, {HOSTILE: "for"})
    writer.save_discovery(turn, discovery, [row])


SIDES = {"plato": [FOR] * 12 + [AGAINST, NEITHER], "mine": [AGAINST] * 11 + [FOR], "few": [FOR]}


@pytest.fixture
def writer():
    with SessionWriter(Path("<u>=1.sqlite")) as writer:
        yield writer


@pytest.fixture
def session(writer):
    ask_the_models(writer)
    return writer


@pytest.fixture
def whole_session(session):
    """It has responses, a closed question, pins, views and a comparison."""
    ask_the_texts(session, SIDES)
    compare_texts(session)
    return session


def written(session, name, **options):
    """Export a session, and return all the text that the file holds."""
    export(session, Path(name), overwrite=True, **options)
    if not zipfile.is_zipfile(name):
        return Path(name).read_text(encoding="utf-8-sig")
    with zipfile.ZipFile(name) as archive:
        return "".join(archive.read(part).decode(errors="replace") for part in archive.namelist())


def records(session, table, **options):
    return list(map(json.loads, written(session, "r.jsonl", table=table, **options).splitlines()))


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Open a session's report. It must fetch nothing, and cause no error or dialog."""
    contexts, requests, complaints = [], [], []
    address = Path("r.html").absolute().as_uri()

    def open_report(session, **settings):
        written(session, "r.html")
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: complaints.append(message))
        page.goto(address)
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert (set(requests), complaints) == ({address}, [])


def test_a_page_keeps_it_all_as_text_and_labels_it(opened, whole_session):
    page = opened(whole_session)
    assert page.locator("main :is(script, img, u, iframe, a[href^=http], .who b)").count() == 0
    pinned = page.locator("#pinned")
    assert pinned.locator(".note").all_inner_texts() == [f"Note {HOSTILE}"] * 2
    assert pinned.locator("mark").all_inner_texts() == ["god"] * 2
    assert "Quoted from the A corpus" in pinned.locator("blockquote").inner_text()
    assert all(t.startswith("Generated") for t in page.locator(".generated").all_text_contents())
    assert "The passages of Mine and Few are withheld" in page.locator("#views").inner_text()


def test_every_figure_is_drawn_and_has_a_key(opened, whole_session):
    page = opened(whole_session)
    for shape in (".bar rect + rect", ".histogram path + path", ".interval circle", ".sides .for"):
        box = page.locator(shape).first.bounding_box()
        assert box["width"] > 2 and box["height"] > 2
    assert page.locator("figure:has(.charted, .shaded):not(:has(figcaption))").count() == 0


def test_the_first_screen_answers_and_every_link_leads_somewhere(opened, whole_session):
    page = opened(whole_session, viewport={"width": 1280, "height": 800}, java_script_enabled=False)
    first = page.locator("#summary li a").first
    assert first.inner_text() == (
        "On “Zoos should be closed”: Plato agrees with it; Mine disagrees with it; "
        "Few says too little to tell."
    )
    assert page.locator("#summary figure").bounding_box()["y"] < 800
    assert not re.search(r"\bq [<=]|KS \d", page.locator("main").inner_text())
    assert not page.locator("search").is_visible()
    text = Path("r.html").read_text(encoding="utf-8")
    anchors = re.findall(r' id="([^"]+)"', text)
    assert set(re.findall(r'href="#([^"]*)"', text)) <= set(anchors)
    assert len(anchors) == len(set(anchors))


def test_a_finding_opens_its_evidence(opened, whole_session):
    finding = opened(whole_session).locator("#questions details.finding").first
    assert not finding.locator(".generated").first.is_visible()
    finding.locator("summary").first.click()
    assert finding.locator(".generated").first.is_visible() and "q < 0.001" in finding.inner_text()


@pytest.mark.parametrize(("width", "populations"), [(390, 8), (760, 8), (1280, 14)])
def test_nothing_is_clipped_or_broken(opened, whole_session, width, populations):
    names = [LONG_WORD, *(f"population-{number}" for number in range(populations - 1))]
    ask_the_texts(
        whole_session, dict.fromkeys(names, [FOR] * 9), Subject("Tax", "Tax."), has_models=True
    )
    page = opened(whole_session, viewport={"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    spilling = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1).length"
    assert page.locator("td, th").evaluate_all(spilling) == 0
    page.locator("#methods").scroll_into_view_if_needed()
    assert page.locator("nav").bounding_box()["y"] == 0


def test_a_discovery_of_eight_groups_reads_on_a_phone_and_in_print(opened, stand_ins):  # noqa: F811
    segments = (LONG_WORD, HOSTILE, *(f"Segment {letter}" for letter in "CDEFGH"))
    rows = reviews(segments, each=48)
    found = opmine_tui.discover(rows, group_column="segment", date_column="date", progress=False)
    with SessionWriter(found.path) as session:
        page = opened(session, viewport={"width": 390, "height": 800}, color_scheme="dark")
    answers = page.locator("#summary li a")
    assert answers.first.inner_text().startswith(f"“Price” is disliked by {LONG_WORD}")
    assert "“Delivery”" in answers.nth(1).inner_text() and answers.nth(1).bounding_box()["y"] < 800
    assert "Withheld as private" in page.locator("#summary").inner_text()
    assert page.locator("blockquote, main script").count() == 0
    text = Path("r.html").read_text(encoding="utf-8")
    assert set(re.findall(r'href="#([^"]*)"', text)) <= set(re.findall(r' id="([^"]+)"', text))
    printed = pypdfium2.PdfDocument(page.pdf(format="A4", prefer_css_page_size=True))
    pages = [sheet.get_textpage().get_text_range() for sheet in printed]
    assert "Jul 2024" in "".join(pages) and min(map(len, pages[:-1])) > 400
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("figure:has(.charted, .shaded):not(:has(figcaption))").count() == 0


def test_a_page_follows_dark_mode_but_prints_on_white(opened, session):
    page = opened(session, color_scheme="dark")
    ground = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(ground) == "rgb(20, 22, 27)"
    page.emulate_media(media="print")
    assert page.evaluate(ground) == "rgb(255, 255, 255)"


def test_the_transcript_is_searched_and_filtered(opened, session):
    page = opened(session)
    rows = page.locator("#transcript tbody tr:visible")
    page.get_by_role("searchbox").fill("DOG alert")
    assert rows.count() == 40 and page.locator("output").inner_text() == "40 found"
    page.get_by_role("combobox").select_option("@a<b>|")
    assert rows.count() == 0
    page.get_by_role("searchbox").fill("withheld")
    assert rows.count() == 1


def test_print_keeps_the_evidence_and_labels_every_page(opened, whole_session):
    page = opened(whole_session)
    page.locator(".transcript > summary").first.click()
    printed = pypdfium2.PdfDocument(page.pdf(format="A4", prefer_css_page_size=True))
    pages = [sheet.get_textpage().get_text_range() for sheet in printed]
    assert all("written by a language model" in text for text in pages)
    assert all(words in "".join(pages) for words in ("Laws, part 0", "q < 0.001", "mean tokens"))
    assert min(map(len, pages[:-1])) > 600


def test_markdown_keeps_it_all_as_text(whole_session):
    shown = MarkdownIt("gfm-like").render(written(whole_session, "r.md"))
    assert not any(tag in shown for tag in ("<script", "<img", "<a ", "<b>", "<i>", "<u>"))
    assert all(words in shown for words in ("Generated by the model of", "Quoted from", "Methods"))


@pytest.mark.parametrize("table", data.TABLES)
def test_data_keeps_it_all_as_text(whole_session, table):
    discover_a_theme(whole_session)
    exact, text = records(whole_session, table), written(whole_session, "r.csv", table=table)
    header, *rows = csv.reader(io.StringIO(text))
    assert [name.replace(";'", ";") for name in header] == list(exact[0])
    assert [len(row) for row in rows] == [len(header)] * len(exact)
    for separator in ",;":
        for cell in (
            cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row
        ):
            assert not cell.lstrip().startswith(tuple("=+@")) and not cell.lstrip().startswith("-=")
    if table == "responses":
        assert exact[1]["text"] == f" -{HOSTILE} god" and all(row["generated"] for row in exact)
        assert rows[1][header.index("logprob")] == "-1.0"


def test_word_keeps_it_all_as_text(whole_session):
    whole_session.pin(Pin.of_passage(1, "A", Passage("a.txt", "A bell \x07 and \uffff")))
    markup = written(whole_session, "r.docx")
    word = docx.Document("r.docx")
    paragraphs = [paragraph.text for paragraph in word.paragraphs]
    assert f"Quoted from Laws, part 0 (for): “{HOSTILE} 0”" in paragraphs
    assert word.tables[0].rows[1].cells[1].text == "For (12 for, 1 against)"
    assert "language model" in word.sections[0].footer.paragraphs[0].text
    assert not any(field in markup for field in ("<w:fldSimple", "<w:instrText", "<w:hyperlink"))


def test_a_workbook_has_every_table_and_no_formula(whole_session):
    discover_a_theme(whole_session)
    assert "<f>" not in written(whole_session, "r.xlsx")
    workbook = openpyxl.load_workbook("r.xlsx")
    assert workbook.sheetnames == ["about", *data.TABLES]
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == HOSTILE} == {"s"}
    for table in data.TABLES:
        header, *rows = workbook[table].values
        exact = records(whole_session, table)
        assert list(header) == list(exact[0]) and len(rows) == len(exact)
    assert [cell.value for cell in workbook["views"][2]][2:6] == [12, 1, 1, "for"]


def test_a_table_too_long_for_a_sheet_goes_on_in_another(monkeypatch):
    monkeypatch.setattr(office, "SHEET_ROWS", 4)
    file = io.BytesIO()
    office.write_workbook({"rows": ({"n": n, "text": "a" * 40_000} for n in range(7))}, [], file)
    _, *sheets = openpyxl.load_workbook(file)
    rows = [row for sheet in sheets for row in list(sheet.values)[1:]]
    assert len(sheets) == 3 and [n for n, _ in rows] == list(range(7))
    assert rows[0][1].endswith("a…")


@pytest.mark.parametrize("name", ["r.html", "r.md", "r.docx", "r.xlsx"])
def test_only_public_passages_are_quoted_unasked(writer, name):
    ask_the_texts(writer, SIDES)
    compare_texts(writer)
    usual = written(writer, name)
    assert "secret" not in usual and "Laws, part 0" in usual
    assert "export the session with the passages option" in usual
    asked = written(writer, name, passages=True)
    assert "secret.csv, part 0" in asked and "Withheld" not in asked


def test_the_rows_of_private_passages_keep_only_their_sides(writer):
    ask_the_texts(writer, SIDES)
    mine = [row for row in records(writer, None) if row["population"] == "mine"]
    assert [row["view"] for row in mine] == ["against"] * 11 + ["for"]
    assert {(row["text"], row["source"], row["withheld"]) for row in mine} == {(None, None, True)}
    assert records(writer, "passages", passages=True)[-1]["text"] == f"{SECRET} 0"


def test_a_view_has_the_keys_that_scripts_rely_on(writer):
    turn = ask_the_texts(writer, SIDES, has_models=True)
    record = data.view_record(results_of(writer).findings(turn).views[0])
    expected = {"statement": STATEMENT, "population": "plato", "verdict": "for"}
    assert (expected | {"for": 12, "against": 1, "neither": 1}).items() <= record.items()
    assert record["passages"][0] == {
        "text": f"{HOSTILE} 0",
        "source": "Laws, part 0",
        "view": "for",
    }
    assert {row["view"] for row in records(writer, "responses")} == {"for"}
    [insight] = records(writer, "insights")
    assert (insight["kind"], insight["question"], insight["higher"]) == ("view", STATEMENT, "plato")


def test_views_lead_the_report_and_the_models_are_tallied_apart(writer):
    ask_the_texts(writer, SIDES, has_models=True)
    report = written(writer, "r.md")
    assert re.findall("^## (.*)", report, re.MULTILINE)[2] == "What the texts say"
    assert re.search(r"\| Mine \| Against \| 1 for, 11 against.*\| 2 for, 0 against", report)


def test_a_statement_that_was_asked_twice_stands_once(writer):
    ask_the_texts(writer, SIDES)
    ask_the_texts(writer, SIDES)
    assert written(writer, "r.md").count(f"### {STATEMENT}") == 1


def test_a_question_with_no_sides_gets_passages_and_no_verdict(writer):
    ask_the_texts(writer, {"plato": [None] * 3}, Subject("Why zoos?"))
    report = written(writer, "r.md")
    assert "Plato has 3 passages on it" in report and "Quoted from Laws, part 0:" in report
    assert "Verdict" not in report and records(writer, "views")[0]["verdict"] is None


def test_a_comparison_has_its_section_its_rows_and_its_pins(writer):
    writer.pin(Pin.of_insight(compare_texts(writer)))
    report = written(writer, "r.md")
    assert "a.csv: SHA-256 ffff" in report and "generated by a language model" not in report
    assert '## Pinned\n\n1. \\=old mentions "pizza" in 30.0% of sentences' in report
    assert [row["term"] for row in records(writer, None)] == ["pizza", "pizza oven"]
    assert SECRET in written(writer, "r.md", passages=True)


@pytest.mark.parametrize("ending", FORMATS)
def test_an_empty_session_is_exported(writer, ending):
    assert export(writer, Path(f"r{ending}")) == [] and Path(f"r{ending}").exists()


def test_a_report_refuses_a_table(session):
    with pytest.raises(UserError, match="holds every table") as refusal:
        export(session, Path("r.docx"), table="pins")
    assert "--rows" in for_command(refusal.value) and not Path("r.docx").exists()


def test_the_terminal_gives_verdicts_and_quotations_before_the_models(writer):
    turn = ask_the_texts(writer, SIDES, has_models=True)
    found = results_of(writer).findings(turn)
    lines = list(terminal.lines(terminal.outcome(writer, [(turn, found)], found)))
    assert lines[0].startswith("On “Zoos should be closed”: Plato agrees with it; Mine disagrees")
    assert lines.index(f"  against: “{SECRET} 0” secret.csv, part 0") < lines.index("Mine:")
    assert lines[lines.index("Differences") + 1].startswith('  1. Plato is for "Zoos should be')


def test_the_terminal_names_a_shared_question_once_and_counts_the_rest(session):
    insights = results_of(session).overall().insights[:1] * 3
    listed = terminal.insight_list("Found", insights, 1, lambda _: ["a\x1b[2Jb"])
    lines = list(terminal.lines(listed, for_command))
    assert lines[:3] == ["", f'Found on "{HOSTILE}"', f"  1. {insights[0].claim}"]
    assert lines[-2:] == ["     a␛[2Jb", 'And 2 more, which "opmine-tui insights" lists.']


def test_a_class_is_explained_only_by_words_that_were_used():
    classes = {"divine": ["deity", "god"]}
    source = Origin("responses", (1,), {"a": "A", "base": "Base"}, "Q", members=classes)
    insight = Insight(source, "class", ("a", "base"), (0.8, 0), (0.7, 0.9), 0, 0, "divine", True)
    evidence = [blocks.Generated("A", " my God", marks=[(4, 7)])]
    assert sections.finding(insight, evidence).plain == (
        'The A model uses words from the list "divine" (such as god) in 80% of its responses, '
        "and the untuned model in 0%."
    )


def test_the_heat_map_of_the_ui_leaves_out_turns_with_no_responses(whole_session):
    heat = HeatMap([digest(whole_session, turn) for turn in whole_session.turns()])
    assert [topic.name for topic in heat.topics] == [HOSTILE] and list(heat.labels) == ["a", "b"]


def test_the_methods_give_the_accuracy_that_was_measured():
    measured = (Path(__file__).parents[1] / "docs/validation.md").read_text(encoding="utf-8")
    [line] = [line for line in measured.splitlines() if "Correlation with the ratings" in line]
    assert all(f"| {methods.ACCURACIES[name]} " in line for name in ("opmine-2", "textblob"))


@pytest.mark.parametrize("name", [f"r{ending}" for ending in FORMATS])
def test_no_export_holds_a_private_corpus_or_a_path_unasked(session, name):
    usual = written(session, name)
    assert "secret" not in usual and "withheld" in usual and "someone" not in usual
    assert SECRET in written(session, name, passages=True)
    turn = session.turn(1)
    session.pin(Pin.of_response(turn, next(session.responses(turn))))
    assert SECRET in written(session, name)


def test_a_pinned_insight_that_no_longer_holds_says_so(session):
    assert "As it stood when pinned" not in written(session, "r.md")
    later = again(session.turn(1), 2)
    session.begin(later)
    session.add(later, fill(later, lambda cell, _: " god" if cell.population == "b" else ""))
    assert all("As it stood when pinned" in written(session, name) for name in ("r.md", "r.html"))


def test_a_pair_that_loses_its_finding_to_other_questions_is_named():
    def asked(number, shares):
        turn = replace(make_turn(["base", "a"], stems=(f"Q{number}",)), number=number)
        return turn, fill(
            turn, lambda cell, at: " god" if at % 50 < shares[cell.population == "a"] else ""
        )

    turns = [asked(1, (5, 13)), *(asked(number, (10, 10)) for number in range(2, 30))]
    assert ledger(turns[0]).overall().insights
    assert (
        "showed of A against Base is not significant" in ledger(*turns).review()[1][0].findings.note
    )


def test_a_long_report_says_what_it_leaves_out(session):
    report = written(session, "r.html", max_responses=25)
    assert "holds 24 of the 80 responses" in report and report.count('<tr><td class="n">') == 24


@given(st.lists(st.integers(0, 50), max_size=8), st.integers(8, 100))
def test_the_budget_of_responses_is_kept_and_used(sizes, budget):
    most = document.ceiling(sizes, budget)
    shown, more = (sum(min(size, limit) for size in sizes) for limit in (most, most + 1))
    assert shown <= budget and (more > budget or shown == sum(sizes))


def test_the_evidence_and_the_heat_map_count_what_the_tests_count(session):
    turn = session.turn(1)
    findings, heat = results_of(session).findings(turn), HeatMap([digest(session, turn)])
    for insight in findings.insights:
        assert [side.share for side in gather(session, Focus.of(insight), 1)] == [*insight.values]
    assert [patch.figure for patch in heat.patches("divine")[0]] == ["100%", "0%"]
    assert [p.figure for p in heat.patches()[0]] == [
        s.mood()[:5] for s in findings.summaries.values()
    ]
    for typed, holding in (("DIVINE", 40), ("Gods", 40), ("my", 1), ("secret diary", 1), ("", 40)):
        assert gather(session, Focus.typed([turn], typed), 1)[0].holding == holding


def test_evidence_is_the_same_gathered_together_or_apart(session):
    focuses = [Focus.typed([session.turn(1)], typed) for typed in ("divine", "dog", "my", "")]
    assert gather_all(session, focuses, 3) == [gather(session, focus, 3) for focus in focuses]


@given(
    st.lists(
        st.sampled_from(["Gods", "god’s", "rule", "of", "law", ",", "loveth", "İ"]), max_size=8
    )
)
def test_every_term_of_a_text_can_be_marked_in_it(words):
    text = " ".join(words)
    for term in terms(text):
        assert (found := places(text, term)) and all(term in terms(text[a:b]) for a, b in found)


def test_colours_are_distinct_stable_and_readable():
    def light(colour):
        parts = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    names = [f"group-{n}" for n in range(8)]
    seats = blocks.seats(names)
    assert len(set(seats.values())) == 13 and blocks.seats(names[:3]).items() <= seats.items()
    for on_dark, on_light in blocks.COLOURS:
        assert light(on_dark) / light("#1d2027") > 4.5 < light("#f3f4f7") / light(on_light)
