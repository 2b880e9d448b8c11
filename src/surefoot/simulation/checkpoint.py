"""The finished rounds of a run, in an SQLite file.

Only samples are saved. A resumed run repeats its reasoning on them, so a method has no state to
save, and a round is either wholly in the file or is drawn again.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

import numpy as np

from surefoot.model.errors import SurefootError
from surefoot.model.files import PathLike
from surefoot.model.labels import label_text
from surefoot.model.layout import Layout
from surefoot.model.outcomes import Outcomes
from surefoot.simulation.tally import Tally

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"SFck")
_ROW = np.dtype([("pair", "<i4"), ("next_state", "<i4"), ("reward", "<f8"), ("weight", "<f8")])
_ROWS_IN_A_BLOB = 10_000_000
_TABLES = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT)",
    "CREATE TABLE rounds (round INTEGER, part INTEGER, exact INTEGER, samples INTEGER, "
    "outcomes BLOB, PRIMARY KEY (round, part))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


class Checkpoint:
    """Opens the file, or starts it. It must come from the same simulator, seed and method.

    `probe` draws a few fixed samples, by which a changed simulator is recognised.
    """

    def __init__(
        self, path: PathLike, layout: Layout, seed: int, method: str, probe: Callable[[], Outcomes]
    ) -> None:
        self.path, self.n_pairs = Path(path), layout.n_pairs
        self.is_verified = True
        """False if the simulator does not repeat itself, so that a change would go unnoticed."""
        draws = _digest_of_draws(probe())
        settings = {"states or actions": _digest(layout), "seed": str(seed), "method": method}
        with self._transaction() as database:
            if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                for statement in _TABLES:
                    database.execute(statement)
                rows = [*settings.items(), ("draws", draws)]
                database.executemany("INSERT INTO settings VALUES (?, ?)", rows)
            self._check_format(database)
            saved = dict(database.execute("SELECT name, value FROM settings"))
            totals = database.execute("SELECT samples FROM rounds WHERE part = 0").fetchall()
        self.rounds, self.samples = len(totals), sum(total for (total,) in totals)
        for name, value in settings.items():
            if saved.get(name) != value:
                raise self.mismatch(f"{'other' if ' ' in name else 'another'} {name}")
        if saved.get("draws") != draws:
            if draws == _digest_of_draws(probe()):
                raise self.mismatch("a simulator that behaved differently")
            self.is_verified = False

    def load(self, number: int) -> Tally | None:
        """The samples of that round, if it was finished."""
        if number >= self.rounds:
            return None
        with self._transaction() as database:
            query = "SELECT exact, outcomes FROM rounds WHERE round = ? ORDER BY part"
            parts = database.execute(query, (number,)).fetchall()
        rows = np.frombuffer(b"".join(blob for _, blob in parts), _ROW)
        columns = rows["pair"], rows["next_state"], rows["reward"], rows["weight"]
        return Tally(Outcomes.collect(self.n_pairs, *columns), bool(parts[0][0]))

    def save(self, number: int, tally: Tally) -> None:
        """Add a finished round."""
        seen, samples = tally.outcomes, int(tally.counts.sum())
        rows = np.rec.fromarrays((seen.pair, seen.next_state, seen.reward, seen.weight), _ROW)
        with self._transaction() as database:
            for part, first in enumerate(range(0, len(rows), _ROWS_IN_A_BLOB)):
                blob = rows[first : first + _ROWS_IN_A_BLOB].tobytes()
                values = number, part, tally.exact, samples, blob
                database.execute("INSERT INTO rounds VALUES (?, ?, ?, ?, ?)", values)

    def mismatch(self, what: str) -> SurefootError:
        """The error for a file that belongs to another run."""
        return SurefootError(
            f"{self.path}: the checkpoint comes from a run with {what}. "
            "Repeat that run, or start afresh with another checkpoint file."
        )

    def _check_format(self, database: sqlite3.Connection) -> None:
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
            raise SurefootError(
                f"{self.path}: the checkpoint has version {version}, and this Surefoot reads up "
                f"to {VERSION}. Upgrade it, or start afresh with another checkpoint file."
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path.resolve())) as database, database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.IntegrityError:
            raise SurefootError(
                f"{self.path}: another run is writing to this checkpoint. Give each its own file."
            ) from None
        except sqlite3.Error as error:
            raise SurefootError(
                f"{self.path}: cannot use the file as a checkpoint ({error}). "
                "Name a checkpoint, or a new file in a folder that you may write to."
            ) from None


def _digest(layout: Layout) -> str:
    labels = [list(map(label_text, each)) for each in (layout.states, layout.actions)]
    pairs = np.append(layout.state_ptr, layout.pair_action).astype("<i4")
    return sha256(json.dumps(labels).encode() + pairs.tobytes()).hexdigest()


def _digest_of_draws(seen: Outcomes) -> str:
    # Single precision forgives the last digits, in which machines may differ.
    columns = np.array([seen.next_state, seen.reward + 0.0, seen.weight])
    return sha256(columns.astype("<f4").tobytes()).hexdigest()
