"""Learn members at one resolution, and score any choice of them on the marks that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.caching import cached_property
from fcmseg.kernels.views import Array
from fcmseg.measure.overlaps import Confusion, amounts_of
from fcmseg.representations import features
from fcmseg.representations.committee import Committee
from fcmseg.teaching import tuning
from fcmseg.teaching.candidates import Candidate
from fcmseg.teaching.examples import ANYWHERE, NO_FOLD, Examples
from fcmseg.teaching.lessons import Lessons, Places
from fcmseg.teaching.tuning import Versions

BALANCE = 0.8  # a class's part of what is drawn is its share of the images to this power
# A vote is judged by nine voters, at the Gaussian's quantiles along each axis, in unlike orders.
_QUANTILES = np.array([0, 0.28, 0.59, 0.97, 1.59, -1.59, -0.97, -0.59, -0.28])
_VOTERS = _QUANTILES[np.outer(range(9), (1, 2, 4)) % 9]
UNLIKE = 2  # times the squared distance within which nearly all examples have a prototype
OF_ALL = -1  # the version that has learnt from every fold


@dataclass(eq=False)
class Trial:
    lessons: Lessons
    examples: Examples
    patch: int
    features: tuple[str, ...]
    _voters: dict[tuple[int, float], Array] = field(default_factory=dict)
    _voted: dict[tuple[Versions, float], Array] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        lessons: Lessons,
        examples: Examples,
        patch: int,
        members: Sequence[Candidate | Versions],
    ) -> "Trial":
        return cls(lessons, examples, patch, features.union(own.features for own in members))

    @cached_property
    def values(self) -> Array:
        """The examples' features, as measured."""
        return self.lessons.measured(self.features, self.patch, self.examples.places)

    @cached_property
    def _unmarked_values(self) -> Array:
        return self.lessons.measured(self.features, self.patch, self.examples.unmarked)

    def with_unmarked(self, taken: Array, mark: int) -> "Trial":
        """Some unmarked pixels are examples too, which are never held out. Nothing is measured."""
        examples, count = self.examples, np.count_nonzero(taken)
        both = zip(examples.places, examples.unmarked.part(taken), strict=True)
        more = replace(
            examples,
            places=Places(*map(np.concatenate, both)),
            marks=np.append(examples.marks, np.full(count, mark)),
            folds=np.append(examples.folds, np.full(count, NO_FOLD)),
        )
        trial = replace(self, examples=more, _voted={})
        trial.values = np.hstack([self.values, self._unmarked_values.compress(taken, axis=1)])
        return trial

    def learn(
        self, starts: Sequence[Candidate | Versions], shares: Array, steps: int, seed: int
    ) -> list[Versions]:
        """Of each, a version without each fold, and last one of all examples."""
        marks, folds, bands = self.examples.marks, self.examples.folds, self.lessons.bands
        used = folds != np.arange(self.examples.n_folds + 1)[:, None]
        counts = np.array([np.bincount(marks, own) for own in used])
        chances = used * shares[marks] ** BALANCE / np.maximum(counts, 1)[:, marks]
        rows, values = features.rows_of(self.features, bands), self.values

        found = []
        for number, start in enumerate(starts):
            self.lessons.check()
            own = np.concatenate([values[rows[name]] for name in start.features])
            rng = np.random.default_rng((seed, number, steps))
            found.append(tuning.learn(start, bands, own, marks, chances, steps, rng))
        return found

    def held_out(
        self, members: Sequence[Versions], reach: float, shares: Array, weights: Array | None = None
    ) -> list[Confusion]:
        """For each fold. Over them all, each class's marks count as its share of the images."""
        examples = self.examples
        u = np.sum([self._held_out(own, reach) for own in members], axis=0)[:, examples.scored]
        labels = (u if weights is None else u * weights[:, None]).argmax(axis=0)
        marks, folds = examples.marks[examples.scored], examples.folds[examples.scored]
        amounts = amounts_of(marks, shares)
        return [
            Confusion.of(marks[own], labels[own], amounts[own], len(shares))
            for own in (folds == fold for fold in range(examples.n_folds))
        ]

    def on_own_marks(self, members: Sequence[Versions], reach: float) -> Array:
        """The memberships of the scored examples, by the versions that have seen them."""
        return self._by_folds(members, reach, held_out=False)[:, self.examples.scored]

    def likely_shares(self, members: Sequence[Versions]) -> Array:
        """Of the images. Strokes dwell on small classes, so the unmarked pixels are counted too."""
        examples, sizes = self.examples, self.examples.sizes
        if examples.are_strokes:
            u, least = self.of_unmarked(members)
            some = features.finished(self.features, self.lessons.bands, self.values[:, ::4].copy())
            # What is unlike every mark, as the black around a retina is, tells nothing.
            limit = UNLIKE * np.quantile(self._memberships(members, OF_ALL, some)[1], 0.99)
            found = np.bincount(u[:, least <= limit].argmax(axis=0), minlength=len(u))
            sizes = sizes + examples.n_unmarked * found / max(1, len(least))
        return np.asarray(sizes / sizes.sum())

    def of_unmarked(self, members: Sequence[Versions]) -> tuple[Array, Array]:
        """Return planes of their memberships, and their least distances."""
        values = features.finished(self.features, self.lessons.bands, self._unmarked_values.copy())
        return self._memberships(members, OF_ALL, values)

    def rms(self, members: Sequence[Versions]) -> float:
        """Of the distance to the nearest prototype, anywhere in the images."""
        anywhere = self.examples.anywhere
        some = anywhere.part(np.arange(0, len(anywhere.pixels), len(anywhere.pixels) // ANYWHERE))
        least = self._memberships(members, OF_ALL, self._finished(some))[1]
        return float(np.sqrt(least.mean()))

    def _held_out(self, member: Versions, reach: float) -> Array:
        if (member, reach) not in self._voted:
            self._voted[member, reach] = self._by_folds([member], reach, held_out=True)
        return self._voted[member, reach]

    def _by_folds(self, members: Sequence[Versions], reach: float, held_out: bool) -> Array:
        """Planes of the examples' memberships after the vote; 0 for those that are not scored."""
        examples = self.examples
        u = np.zeros((len(examples.sizes), len(examples.marks)), np.float32)
        moves = _VOTERS[: None if reach else 1, : self.lessons.n_axes] * reach * self.patch
        for fold in range(NO_FOLD, examples.n_folds):
            own = examples.scored[examples.folds[examples.scored] == fold]
            if not len(own):
                continue
            if (fold, reach) not in self._voters:
                self._voters[fold, reach] = self._finished(
                    self.lessons.around(examples.places.part(own), moves)
                )
            votes = self._memberships(
                members, fold if held_out else OF_ALL, self._voters[fold, reach]
            )[0]
            u[:, own] = np.einsum("ckv->ck", votes.reshape(len(u), -1, len(moves))) / len(moves)
        return u

    def _memberships(
        self, members: Sequence[Versions], version: int, values: Array
    ) -> tuple[Array, Array]:
        own, classes = tuning.joined(members, version, np.ones(len(self.examples.sizes)))
        return Committee.of(own, classes, self.features, self.lessons.bands).memberships(values)

    def _finished(self, places: Places) -> Array:
        values = self.lessons.measured(self.features, self.patch, places)
        return features.finished(self.features, self.lessons.bands, values)
