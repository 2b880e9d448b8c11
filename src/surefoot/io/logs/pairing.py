"""From ordered rows to transitions: what follows each row, and what a last row means."""

from dataclasses import dataclass

import numpy as np

from surefoot.io.logs.order import Episodes
from surefoot.io.logs.request import Columns
from surefoot.io.logs.rows import Rows
from surefoot.io.tables.numbers import not_a_number
from surefoot.io.tables.table import Table
from surefoot.model.arrays import END, Bools, Ints
from surefoot.model.errors import SurefootError
from surefoot.model.labels import MISSING
from surefoot.model.notes import Note, counted

_ENDING_NAMES = ("done", "terminated", "ended", "is_terminal", "finished")


def _following(values: Bools) -> Bools:
    return np.append(values[1:], False)


@dataclass(frozen=True)
class Pairing:
    """Applies the rules for rows, in an order that reports the likeliest cause first."""

    table: Table
    columns: Columns
    rows: Rows
    episodes: Episodes
    last_row: str | None

    def transitions(self) -> tuple[Bools, Ints]:
        """Which rows are transitions, and the next state of each row, which may be END."""
        rows, is_last = self.rows, self.episodes.is_last
        acts = rows.action != MISSING
        self._check_cells(acts)
        # The flag may stand on the decision, or on a last row that only gives the final state.
        ends = acts & (rows.terminal | (~is_last & _following(rows.terminal & ~acts)))
        next_state = self._next_states(acts & ~ends)
        is_open = acts & ~ends & (next_state == MISSING)
        ends |= self._settle_last_rows(is_open)
        next_state[ends] = END
        is_transition = acts & (ends | ~is_open)
        for at in self._first(is_transition & np.isnan(rows.reward)):
            raise not_a_number(self.table, rows.source(at), self.columns.reward)
        if rows.noise is not None and self.columns.noise:
            for at in self._first(is_transition & (rows.noise == MISSING)):
                raise self._missing(at, (self.columns.noise,), "the noise is missing")
        self._remark_on_last_rows(acts, ends, is_open)
        return is_transition, next_state

    def _first(self, is_faulty: Bools) -> list[int]:
        """The faulty row that comes first in the file, if there is one."""
        faulty = np.flatnonzero(is_faulty)
        return [int(faulty[self.rows.source(faulty).argmin()])] if len(faulty) else []

    def _missing(self, at: int, names: tuple[str, ...], fault: str) -> SurefootError:
        row = self.rows.source(at)
        texts = {name: self.table.text(row, name) for name in names}
        name = min(texts, key=lambda each: bool(texts[each]))
        return self.table.bad_cell(row, name, fault + (f' ("{texts[name]}")' * bool(texts[name])))

    def _check_cells(self, acts: Bools) -> None:
        rows, is_last = self.rows, self.episodes.is_last
        is_over = rows.terminal.copy()
        is_over[1:] |= rows.terminal[:-1] & (~is_last[:-1] | (rows.episode is None))
        for at in self._first((rows.state == MISSING) & (acts | ~is_over)):
            raise self._missing(at, self.columns.state, "the state is missing")
        for at in self._first(~acts & (~is_last | self.episodes.independent)):
            fault = "the action is missing, which only an episode's last row may have"
            if not self.episodes.independent and (at == 0 or is_last[at - 1]):
                fault += (
                    ". This is a first row: if each row holds the action that led to its state, "
                    "move the actions up by one row"
                )
            raise self._missing(at, (self.columns.action,), fault)
        for at in self._first(rows.terminal & ~is_last & _following(acts)):
            raise SurefootError(
                f"{self.table.place(rows.source(at + 1))} comes after its episode has ended, in "
                f"{self.table.place(rows.source(at), self.columns.terminal)}. "
                "Give the later rows an episode of their own, or correct the flag."
            )

    def _next_states(self, goes_on: Bools) -> Ints:
        rows, is_last = self.rows, self.episodes.is_last
        following = np.roll(rows.state, -1)
        following[is_last] = MISSING
        if rows.next_state is None:
            return following
        is_given = rows.next_state != MISSING
        for at in self._first(goes_on & is_given & ~is_last & (rows.next_state != following)):
            raise self._disagreement(rows.source(at), rows.source(at + 1))
        if self.episodes.independent:
            for at in self._first(goes_on & ~is_given):
                raise self._missing(at, self.columns.next_state, "the next state is missing")
        return np.where(is_given, rows.next_state, following)

    def _disagreement(self, row: int, following: int) -> SurefootError:
        said = ", ".join(self.table.text(row, name) for name in self.columns.next_state)
        seen = ", ".join(self.table.text(following, name) for name in self.columns.state)
        return SurefootError(
            f'{self.table.place(row, self.columns.next_state[0])}: the next state is "{said}", but '
            f'the episode goes on in {self.table.place(following)} with the state "{seen}". '
            'Look for a missing or misplaced row, or ignore this column with --next-state "".'
        )

    def _settle_last_rows(self, is_open: Bools) -> Bools:
        """Which of the last rows that have an action and no next state end their episodes."""
        is_free = is_open & ~self.episodes.is_before_gap
        if self.columns.terminal or not is_free.any():
            if self.last_row == "ended":
                text = (
                    '"--last-row ended" was not used, since the last rows are already explained by '
                    "a terminal column, a next state or a missing action. To end episodes there, "
                    "mark them in a --terminal column."
                )
                self.table.remarks.append(Note(text, "check", "reading"))
            return np.zeros_like(is_open)
        if self.last_row is None:
            raise self._undeclared(self.rows.source(self._first(is_free)[0]))
        return is_free & (self.last_row == "ended")

    def _undeclared(self, row: int) -> SurefootError:
        flag = next(filter(None, map(self.table.find, _ENDING_NAMES)), "COLUMN")
        return SurefootError(
            f"{self.table.place(row)} is the last row of its episode, and nothing says what came "
            "next. If episodes were really over there, so that nothing more was earned or paid, "
            'give --last-row ended (last_row="ended"). If only the recording stopped, give '
            "--last-row cut, and that row supplies just the final state. The two can give very "
            f"different values. If episodes differ, mark those that ended with --terminal {flag}."
        )

    def _remark_on_last_rows(self, acts: Bools, ends: Bools, is_open: Bools) -> None:
        is_last, remarks = self.episodes.is_last, self.table.remarks
        ended, unused = int(ends.sum()), int((is_open & ~ends).sum())
        if not self.episodes.independent:
            final = int((~acts[1:] & ~is_last[:-1] & ~ends[:-1]).sum())
            given = int((is_last & acts & ~ends & ~is_open).sum())
            kinds = {
                "ended the episode": ended,
                "had no action and gave only the final state": final,
                "had a next state, after which the episode was cut": given,
                "cut the episode and gave only the final state": unused,
            }
            said = [f"{count:,} {kind}" for kind, count in kinds.items() if count]
            remarks.extend([f"Last rows: {'; '.join(said)}."] * bool(said))
        is_lost = ~acts
        is_lost[is_lost] = np.nan_to_num(self.rows.reward[is_lost]) != 0
        for at in self._first(is_lost):
            text = (
                f'The "{self.columns.reward}" of {counted(is_lost.sum(), "row")} with no action '
                f"was left out, as in {self.table.place(self.rows.source(at))}. If it followed the "
                "decision before, add it to that row."
            )
            remarks.append(Note(text, "check", "reading"))
