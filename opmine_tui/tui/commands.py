"""The table of the UI's commands, which keys, typed lines and the palette all go through.

What the command NAME does is the function `do_NAME`, in its group's module of `actions/`.
"""

from typing import NamedTuple

from engine.core.errors import UserError, did_you_mean


class Command(NamedTuple):
    """This is how a command is described and reached."""

    about: str
    keys: str = ""
    argument: str = ""
    label: str = ""  # Its name in the line of keys, if it is there.
    anywhere: bool = False  # Whether its key works in a dialog too.


GROUPS = {
    "asking": {
        "views": Command("Ask the texts alone who is for and who is against", "", "STATEMENT"),
        "discover": Command("Find their themes, and what they disagree about", "", "[POPULATION…]"),
        "stems": Command(
            "Edit the statement that is read and the stems, then ask", "ctrl+g", "[QUESTION]"
        ),
        "follow": Command(
            'Each respondent goes on from its own response; or type "because"', "", "[WORDS]"
        ),
        "more": Command("More responses, tested with this turn's and more strictly", "", "[N]"),
        "again": Command("Ask this turn's question with another decoder", "", "[DECODER]"),
        "add": Command("Add a population to this turn", "", "[POPULATION]"),
        "finish": Command("Read and draw what a stopped turn lacks"),
        "choose": Command("Weigh the options of a closed question", "", '"STEM" OPTION…'),
        "survey": Command("Ask a questionnaire, or resume it", "", "[FILE]"),
        "cancel": Command(
            "Stop the turn, or take back a queued question", "escape", label="Cancel"
        ),
        "restart": Command("Restart the engine after it has stopped", "ctrl+r", label="Restart"),
    },
    "choosing": {
        "populations": Command("Who is asked, and their cards", "f3", "[NAME…]", "Populations"),
        "load": Command("Make populations of your own texts, with no tuning", "", "[PATH]"),
        "tune": Command("Your own texts: load, compare or tune them", "f5", "[NAME]", "Your texts"),
        "decoder": Command(
            "The decoder, the number of responses and the seed", "f2", "[SETTING VALUE]", "Decoder"
        ),
        "grounding": Command("Have respondents read passages before they answer", "", "[on|off]"),
        "classes": Command("Add and edit classes"),
        "toxicity": Command("Score toxicity, and fold what is toxic", "", "[on|off]"),
        "theme": Command("Light or dark", "", "[light|dark]"),
        "defaults": Command("Save the decoder, populations, classes and theme as defaults"),
    },
    "reading": {
        "passages": Command(
            "All that this turn read, by population and side", "ctrl+t", "[POPULATION]", "Passages"
        ),
        "summary": Command("What the session has found, in a few sentences"),
        "insights": Command("Every insight, with its evidence", "f4", label="Insights"),
        "responses": Command(
            "This turn's responses, or those with a class or term", "f6", "[TERM]", "Responses"
        ),
        "map": Command("The session's statements and questions by populations", "f7", label="Map"),
        "history": Command("The whole conversation", "f8", label="History"),
        "earlier": Command("Open the turn before", "ctrl+up alt+up"),
        "later": Command("Open the turn after", "ctrl+down alt+down"),
        "turn": Command("Open a turn by its number", "", "N"),
        "up": Command("Scroll all the columns up", "pageup"),
        "down": Command("Scroll all the columns down", "pagedown"),
        "columns": Command("Show the populations that do not fit", "ctrl+o"),
        "help": Command("Keys, commands and how to read the screen", "f1", label="Help"),
    },
    "checking": {
        "rate": Command("Rate passages, responses or mixed sentences blind", "", "[KIND] [N]"),
        "inspect": Command("The marked response, token by token", "ctrl+l", anywhere=True),
        "next": Command("Every population's next token, as the settings change", "", "[STEM]"),
        "lab": Command("Compare the decoders with human text", "", "[POPULATION]"),
        "replay": Command("Draw this session again, and see if it comes out the same"),
    },
    "keeping": {
        "pin": Command(
            "Pin the marked passage, insight or response, with a note", "ctrl+n", anywhere=True
        ),
        "unpin": Command("Unpin it"),
        "pins": Command("What is pinned"),
        "copy": Command(
            "Copy the marked line, or else the leading insights", "ctrl+y", anywhere=True
        ),
        "export": Command("Write a report, or the data", "ctrl+s", "[FILE]", "Report"),
        "sessions": Command(
            "Resume, rename, delete or search sessions", "f9", "[WORDS]", "Sessions"
        ),
        "rename": Command("Rename this session", "", "[NAME]"),
        "new": Command("Begin a new session"),
        "example": Command("Open a recorded session"),
        "palette": Command("Search these commands", "ctrl+p"),
        "quit": Command("Quit; the session is saved as it goes", "ctrl+q ctrl+c", "", "Quit", True),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def beginning(typed: str) -> list[str]:
    """Return the commands that a name, whole or begun, could be."""
    typed = typed.lower()
    return [typed] if typed in COMMANDS else [name for name in COMMANDS if name.startswith(typed)]


def parse(line: str) -> tuple[str, str]:
    """Return a slash command's name and argument."""
    typed, _, argument = line.strip().removeprefix("/").partition(" ")
    if len(names := beginning(typed)) != 1:
        hint = (
            f" It could be /{', /'.join(names)}."
            if typed and names
            else did_you_mean(typed, COMMANDS)
        )
        raise UserError(f'There is no command "/{typed}".{hint} /help lists them.')
    if argument.strip() and not COMMANDS[names[0]].argument:
        raise UserError(f"/{names[0]} takes nothing after it. Leave out the rest.")
    return names[0], argument.strip()


def spelled(key: str) -> str:
    """Write a key as it is shown to the user, such as "Ctrl+T"."""
    names = {"escape": "Esc", "pageup": "PgUp", "pagedown": "PgDn", "up": "↑", "down": "↓"}
    return "+".join(names.get(part, part.title()) for part in key.split("+"))
