"""The stems and prompts that are in the pool. Tokens that begin several of them are held once."""

from collections import Counter
from collections.abc import Sequence

from engine.models.shared_model import Row

# A lane, the cell before, a token, and whether a text ends there. A text's last token has a cell
# apart from that of a longer text, since the state after it is kept.
_Place = tuple[int, int, int, bool]


class Prefixes:
    """This lends cells of the pool to texts, and takes each back when no text holds it any more."""

    def __init__(self, free: list[int]) -> None:
        self._free = free
        self._cells: dict[_Place, int] = {}
        self._places: dict[int, _Place] = {}
        self._holders: Counter[int] = Counter()
        self.unread: list[Row] = []  # The rows whose cells have yet to be filled.

    def __len__(self) -> int:
        return len(self._cells)

    def hold(self, lane: int, tokens: Sequence[int], is_whole: bool = True) -> Row:
        """Give cells to a text or to the start of one, and return the row of its last token."""
        cells: list[int] = []
        for number, token in enumerate(tokens, 1):
            place = (lane, cells[-1] if cells else 0, token, is_whole and number == len(tokens))
            if place in self._cells:
                cells.append(self._cells[place])
            else:
                cells.append(self._free.pop())
                self._cells[place], self._places[cells[-1]] = cells[-1], place
                self.unread.append(Row(lane, token, tuple(cells)))
        self._holders.update(cells)
        return Row(lane, tokens[-1], tuple(cells))

    def release(self, last: Row) -> None:
        """Let go of the text that `hold` gave this row for."""
        for cell in last.cells:
            self._holders[cell] -= 1
            if not self._holders[cell]:
                del self._cells[self._places.pop(cell)]
                self._free.append(cell)

    def ends_a_text(self, row: Row) -> bool:
        return self._places[row.cells[-1]][-1]
