"""A session's main answers in plain sentences, which a report and the conversation both give."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from engine.core.comparison import TextComparison
from engine.core.discovery import Discovery, Theme
from engine.core.insight import DISCOVERED_KINDS, Findings, Insight
from engine.core.text import counted, listed, percent
from engine.core.turn import Choice, Column, Turn
from engine.core.views import CorpusView
from engine.report import sections, themes, views
from engine.report.blocks import Block
from engine.sessions.reader import SessionReader
from engine.stats.ranking import TOP

_ANSWERS, _STANCES, _NAMED = 5, 4, 4
_DIFFERENCES, _CHANGES, _AGREEMENTS = 4, 2, 2  # Of a discovery.


class Answer(NamedTuple):
    """An answer is a sentence, with what leads to its evidence."""

    text: str
    turn: int | None = None
    anchor: str = ""  # In a report. That of an insight is found only as the report is laid out.
    insight: Insight | None = None


def discoveries_in(session: SessionReader, turns: Iterable[Turn]) -> dict[int, Discovery]:
    return {t.number: session.discovery(t) for t in turns if t.kind == "discovery"}


def strongest(overall: Findings) -> list[Insight]:
    """Return the leading findings about generated responses."""
    differences = [insight for insight in overall.insights if insight.source.of == "responses"]
    return differences[:TOP] + overall.stance[:_STANCES]


def by_interest(overall: Findings) -> list[list[CorpusView]]:
    """Group the views by subject. Those that differ come first, and those that are silent last."""
    differing = [insight.source.subject for insight in overall.insights if insight.kind == "view"]
    places = {subject: place for place, subject in enumerate(dict.fromkeys(differing))}

    def interest(found: Sequence[CorpusView]) -> tuple[int, bool]:
        is_silent = all(views.verdict_of(view) in (None, "silent") for view in found)
        return places.get(found[0].subject, len(places)), is_silent

    return sorted(views.by_subject(overall.views).values(), key=interest)


def main_answers(
    overall: Findings,
    discoveries: Mapping[int, Discovery],
    choices: Sequence[Choice] = (),
    evidence_of: Callable[[Insight], Sequence[Block]] = lambda _: (),
) -> list[Answer]:
    """Give the latest discovery's answers, and then those to what the user asked."""
    picked = {number for discovery in discoveries.values() for number in discovery.turns}
    asked = [found for found in by_interest(overall) if found[0].turn not in picked]
    answers = [_on_views(found, overall.insights) for found in asked]
    compared = [
        insight
        for insight in overall.insights
        if insight.source.of == "texts"
        and not (insight.source.subject or insight.kind in DISCOVERED_KINDS)
    ]
    for insight in [*compared, *strongest(overall)][: max(0, _ANSWERS - 2 * len(answers))]:
        finding = sections.finding(insight, evidence_of(insight))
        answers.append(
            Answer(finding.question + finding.plain, insight.source.turns[-1], "", insight)
        )
    for choice in choices:
        firsts = (
            (answer.label, *max(zip(answer.mean, choice.options, strict=True)))
            for answer in choice.answers.values()
        )
        said = listed([f'"{word}" for {who} ({percent(share)})' for who, share, word in firsts])
        sentence = f'After "{choice.stem}", the models most often choose {said}.'
        answers.append(Answer(sentence, None, "questions"))
    if not discoveries:
        return answers[:_ANSWERS]
    latest = max(discoveries)
    return [*of_discovery(latest, discoveries[latest], overall), *answers[:_ANSWERS]]


def _on_views(found: Sequence[CorpusView], insights: Sequence[Insight]) -> Answer:
    """Give the verdicts on a subject or, where they would hide it, the difference."""
    text = views.titled_answer(found)
    verdicts = {view.population: views.verdict_of(view) for view in found}
    on_it = (i for i in insights if i.kind == "view" and i.source.subject == found[0].subject)
    if insight := next(on_it, None):
        pair = {verdicts.get(name) for name in insight.populations}
        if len(pair) == 1 or "silent" in pair:
            text = f"{insight.claim}."
    return Answer(text, found[0].turn, views.anchor(found))


def of_discovery(turn: int, discovery: Discovery, findings: Findings) -> list[Answer]:
    """Say where the populations differ most, what has changed, and what they have in common."""
    read = [found for found in by_interest(findings) if found[0].turn in discovery.turns]
    disputed = {insight.source.subject for insight in findings.insights if insight.kind == "view"}
    disputes = [_on_views(f, findings.insights) for f in read if f[0].subject in disputed]
    agreements = [_on_views(f, ()) for f in read if f[0].subject not in disputed]
    tested = [Answer(f"{insight.claim}.", turn, "", insight) for insight in discovery.insights]
    changes = [answer for answer in tested if answer.insight and answer.insight.periods]
    on_themes = [answer for answer in tested if answer not in changes]
    if discovery.has_sides:
        differences = [*on_themes, *disputes][:_DIFFERENCES]
    else:
        differences = [*disputes[:_DIFFERENCES], *on_themes][: _DIFFERENCES + 1]
    answers = [*differences, *changes[:_CHANGES]]
    if len(discovery.labels) > 1 and not differences:
        answers.insert(0, Answer("No difference between them is clear enough to report.", turn))
    if discovery.periods and not changes:
        answers.append(Answer("No change over time is clear enough to report.", turn))
    in_common = list(_in_common(turn, discovery))
    if len(discovery.labels) == 1:
        return [*in_common, *answers, *agreements[:_DIFFERENCES]]
    return [*answers, *in_common, *agreements[: 1 if len(answers) > _DIFFERENCES else _AGREEMENTS]]


def what_was_discovered(discovery: Discovery) -> str:
    """Say in a sentence or two what a discovery did, to a reader who does not know the method."""
    read = f"the texts of {_some(discovery.labels.values())}"
    if discovery.counted == "respondent" and discovery.themes:
        read += f", from {counted(discovery.themes[0].overall.total, 'respondent')},"
    done = f"A program read {read} and found {counted(len(discovery.themes), 'theme')}."
    if discovery.has_sides:
        done += " It counted who praises each, and who complains."
    if periods := discovery.periods:
        first, last = periods[0].partition("–")[0], periods[-1].rpartition("–")[2]
        done += f" It looked for change from {first} to {last}."
    if discovery.turns:
        tried = counted(len(discovery.statements), "general statement")
        done += f" It also tried {tried}, and this report shows {len(discovery.turns):,}."
    if len(discovery.insights) > _DIFFERENCES:
        done += (
            f" It has {len(discovery.insights):,} findings on themes. The main answers are these."
        )
    return done


def _in_common(turn: int, discovery: Discovery) -> Iterator[Answer]:
    """Name what is most liked and most complained of or, failing that, most often raised."""

    def answer(opening: str, found: Sequence[Theme], figure: Callable[[Theme], str]) -> Answer:
        named = listed([f"“{theme.name}” ({figure(theme)})" for theme in found[: themes.NAMED]])
        return Answer(f"{opening} {named}.", turn, themes.anchor(turn, discovery, found[0]))

    def sides(theme: Theme) -> str:
        return themes.sides_of(theme.overall)

    overall = "Overall, the" if len(discovery.labels) > 1 else "The"
    liked, disliked = (themes.most_clearly(discovery, side) for side in ("for", "against"))
    if liked:
        yield answer(f"{overall} best liked:", liked, sides)
    if disliked:
        yield answer(f"{overall} most disliked:", disliked, sides)
    if discovery.themes and not (liked or disliked):
        opening = f"{overall} commonest themes, as shares of {discovery.counted}s:"
        yield answer(opening, discovery.themes, lambda theme: themes.share_of(theme.overall))


def what_was_read(asked: Sequence[CorpusView]) -> str:
    whose, subjects = _some(view.label for view in asked), {view.subject for view in asked}
    if not any(subject.statement for subject in subjects):
        return f"The real texts of {whose} were searched for the nearest passages."
    return (
        f"The real texts of {whose} were searched for passages on "
        f"{counted(len(subjects), 'subject')}, and a program read each passage as for, against or "
        "neither."
    )


def what_was_compared(comparison: TextComparison) -> str:
    whose = _some(group.label for group in comparison.groups)
    return f"The words and the tone of the real texts of {whose} were compared."


def what_was_prompted(columns: Sequence[Column], prompts: Sequence[str]) -> str:
    models = "Untuned language models"
    if tuned := [column.label for column in columns if column.tuned]:
        models = f"Language models that stand for {_some(tuned)}"
        if len(tuned) < len(columns):
            models += ", and an untuned one for comparison,"
    return f"{models} were prompted with {_some(f'“{words}”' for words in prompts)}."


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _NAMED + 1:
        distinct[_NAMED:] = [f"{len(distinct) - _NAMED:,} more"]
    return listed(distinct)
