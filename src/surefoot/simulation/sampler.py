"""Drawing rounds of samples: the same ones whoever does the work, and however often it resumes."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing
from math import ceil, sqrt
from typing import Any

import numpy as np
from tqdm import tqdm

from surefoot.model.arrays import Ints, pointers
from surefoot.model.outcomes import Outcomes
from surefoot.simulation.checkpoint import Checkpoint
from surefoot.simulation.sources import Source
from surefoot.simulation.steps import FunctionSource
from surefoot.simulation.tally import Tally
from surefoot.simulation.workers import Chunk, Workers

_LARGEST_CHUNK = 1_000_000
_ROWS_BEFORE_MERGING = 200_000
_INSTALMENTS = 16
_PROBES = 128
_SAMPLES, _PROBE, _METHOD = range(3)


class Sampler:
    """Draws from a source, and keeps the `total` of everything drawn.

    A round is cut into chunks by its size alone, and each chunk is seeded by its place in the run.
    """

    def __init__(
        self,
        source: Source,
        n_pairs: int,
        seed: int,
        executor: Executor | None = None,
        bar: "tqdm[Any] | None" = None,
    ) -> None:
        self.source, self.n_pairs, self.seed = source, n_pairs, seed
        self.workers = Workers(source, executor)
        self.bar = tqdm(disable=True) if bar is None else bar
        self.checkpoint: Checkpoint | None = None
        self.total = Tally(Outcomes.empty(n_pairs))
        self.samples = self.rounds = self.resumed = 0
        self.rng = np.random.default_rng(self._seed(_METHOD))
        """For a method's own random choices."""

    def draw(self, counts: Ints, *, negotiable: bool = False) -> Tally:
        """One round: `counts[k]` samples of each pair k.

        If the checkpoint has this round, that is returned instead. Its counts must be the same,
        unless they are `negotiable`.
        """
        tally = self.checkpoint.load(self.rounds) if self.checkpoint else None
        if self.checkpoint and tally is not None:
            if not negotiable and not np.array_equal(tally.counts, counts):
                raise self.checkpoint.mismatch("other settings")
            self.resumed += int(tally.counts.sum())
            self.bar.update(int(tally.counts.sum()))
        else:
            tally = self._run(self._chunks(counts))
            if self.checkpoint:
                self.checkpoint.save(self.rounds, tally)
        self.total += tally
        self.samples += int(tally.counts.sum())
        self.rounds += 1
        return tally

    def top_up(self, each: int) -> None:
        """Bring every pair to `each` samples, in several rounds so that a checkpoint can help."""
        for left in range(_INSTALMENTS, 0, -1):
            if (counts := np.maximum(each - self.total.counts, 0) // left).any():
                self.draw(counts)

    def probe(self) -> Outcomes:
        """A few draws that are always the same for one simulator. They do not count as samples."""
        spread = np.linspace(0, self.n_pairs, _PROBES, endpoint=False).astype(np.int64)
        pairs, counts = np.unique(spread, return_counts=True)
        if not isinstance(self.source, FunctionSource):
            pairs, counts = np.arange(self.n_pairs), np.full(self.n_pairs, 10**9)
        [(_, tally)] = self.workers.run(iter([Chunk(pairs, counts, self._seed(_PROBE))]))
        return tally.outcomes

    def _seed(self, *place: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=place)

    def _chunks(self, counts: Ints) -> Iterator[Chunk]:
        """The samples, laid end to end by pair, in equal pieces."""
        pairs = np.flatnonzero(counts)
        ptr = pointers(counts[pairs])
        total, pieces = int(ptr[-1]), 1
        if isinstance(self.source, FunctionSource):
            # More chunks balance the workers better, and fewer cost less to send.
            pieces = 2 * ceil(max(sqrt(total) / self.source.grain, total / _LARGEST_CHUNK) / 2)
            pieces = min(pieces, total)
        for piece in range(pieces):
            low, high = total * piece // pieces, total * (piece + 1) // pieces
            first, last = np.searchsorted(ptr, low, "right") - 1, np.searchsorted(ptr, high)
            shares = np.diff(ptr[first : last + 1].clip(low, high)).astype(np.int64)
            yield Chunk(pairs[first:last], shares, self._seed(_SAMPLES, self.rounds, piece))

    def _run(self, chunks: Iterator[Chunk]) -> Tally:
        parts: list[tuple[Ints, Tally]] = []
        rows, most_rows = 0, _ROWS_BEFORE_MERGING
        with closing(self.workers.run(chunks)) as results:
            for chunk, tally in results:
                self.bar.update(int(chunk.counts.sum()))
                parts.append((chunk.pairs, tally))
                rows += len(tally.outcomes.weight)
                if rows > most_rows:
                    merged = Tally.gather(self.n_pairs, parts)
                    parts, rows = [(np.arange(self.n_pairs), merged)], len(merged.outcomes.weight)
                    most_rows = max(most_rows, 2 * rows)
        return Tally.gather(self.n_pairs, parts)
