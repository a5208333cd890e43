"""The command palette's view of the table."""

from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from opmine_tui.tui.commands.table import COMMANDS, spelled

if TYPE_CHECKING:
    from opmine_tui.tui.app import OpmineApp


class Commands(Provider):
    def _offers(self) -> list[DiscoveryHit]:
        app, offers = cast("OpmineApp", self.app), []
        for name, command in COMMANDS.items():
            keys = ", ".join(map(spelled, app.launch.keymap[name]))
            line = Content.assemble((f"/{name:<12}", "bold"), f"{command.about} ", (keys, "dim"))
            needs_more = command.argument and not command.argument.startswith("[")
            run = partial(app.input.put, f"/{name} ") if needs_more else partial(app.command, name)
            offers += [DiscoveryHit(line, run, f"{name} {command.about}")] * (name != "palette")
        return offers

    async def discover(self) -> Hits:
        for offer in self._offers():
            yield offer

    async def search(self, query: str) -> Hits:
        words = query.lower().replace("/", " ").split()
        for offer in self._offers():
            text = (offer.text or "").lower()
            if all(word in text for word in words):
                yield Hit(1 if text.startswith(tuple(words)) else 0.5, offer.display, offer.command)
