"""What a line of conversation does when it is given to the command `ask` or to the Python API."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from engine import requests
from engine.core.errors import Action, Option, Remedy, UserError
from engine.core.settings import Settings
from engine.questions.chat import Asking, Order, Reply
from engine.questions.phrasings import is_topic
from engine.questions.question import understand
from engine.questions.questionnaire import Questionnaire
from engine.service import locate
from engine.sessions.reader import SessionReader
from engine.workflows.chat import listener

# What the UI does for these orders, a command of this name does too.
_COMMANDS = {
    "describe": "populations",
    "export": "export",
    "help": "--help",
    "insights": "insights",
    "load": "load",
    "passages": "export",
    "populations": "populations",
    "responses": "export",
    "sessions": "sessions",
}


def request_for(
    line: str, usual: requests.Ask, warn: Callable[[str], None]
) -> requests.Request[Path] | None:
    """Return the request that a line means, or None if it asks for the session's summary.

    `usual` is the request that would ask it, with the user's options and as yet no questions.
    """
    asked = usual.options.populations or usual.defaults.populations
    meaning = listener(asked, _last_asked(usual.session)).hear(line)
    if isinstance(meaning, Reply):
        raise UserError(meaning.text)
    if isinstance(meaning, Order):
        return _ordered(line, meaning, usual)
    if meaning.doubt:  # A script cannot be asked back, so it gets what it typed.
        warn(str(meaning.doubt))
    if meaning.then:
        warn(f'Only the question is asked. The "{meaning.then.command}" is a step of its own.')
    return _asking(line, meaning, usual)


def _asking(line: str, meaning: Asking, usual: requests.Ask) -> requests.Ask:
    return replace(usual, asked=Questionnaire(line, meaning.questions, list(meaning.populations)))


def _ordered(line: str, order: Order, usual: requests.Ask) -> requests.Request[Path] | None:
    session, options = usual.session, usual.options
    if order.command == "discover":
        options = replace(options, populations=options.populations or order.populations)
        return requests.Discover(session, options, usual.defaults)
    if order.command not in ("summary", "follow", "more", "add"):
        if order.command not in ("help", "export", "quit") and is_topic(line):
            return _asking(line, Asking(understand(line)), usual)  # Such as "history".
        if command := _COMMANDS.get(order.command):
            raise UserError(f'"{line}" is no question.', Remedy("Use {}.", Action(command)))
        raise UserError(f'"{line}" is no question, and means something only in the terminal UI.')
    if session.name is None:
        raise UserError(
            f'"{line}" goes on from an earlier question.',
            Remedy("Name its session with {}.", Option("session")),
        )
    if order.command == "follow":
        return requests.FollowUp(session, None, order.argument)
    if order.command == "more":
        each = Settings.choose(each=order.argument.replace(",", "") or None).each
        return requests.AskAgain(session, None, {"each": each or options.decoding.get("each")})
    if order.command == "add":
        names = order.populations or usual.defaults.populations
        return requests.AddPopulations(session, None, names)
    return None


def _last_asked(session: requests.SessionRef) -> list[str]:
    """Return the populations of a session's last turn, if the session exists and has one."""
    if session.name is None:
        return []
    try:
        with SessionReader(locate(session)) as reader:
            last = reader.last_turn()
    except UserError:  # A new session may be named, and a damaged one is reported when it is asked.
        return []
    return [column.name for column in last.columns] if last else []
