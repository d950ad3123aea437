"""From samples and options to classes: start, search, solve."""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.engine import starts, validity
from fcmseg.engine.classes import Classes
from fcmseg.engine.genetic import evolve
from fcmseg.engine.ladders import Ladder
from fcmseg.engine.methods import METHODS, method_for, updating_eta
from fcmseg.engine.options import Options
from fcmseg.engine.samples import Source
from fcmseg.engine.solver import (
    Plan,
    Run,
    descend,
    lee_logarithm,
    refine,
    scale_to_closest,
    settle,
    tighter,
)
from fcmseg.kernels.jit import Array
from fcmseg.kernels.rules import OBJECTIVE, TINY
from fcmseg.kernels.sums import LEAST_ETA, MASS

FUZZINESS_STEPS = (2.0, 1.5, 1.3, 1.2, 1.1, 1.05)
COLLAPSED = 0.1  # centres this close, relative to the classes' radius, are one
LEE_FLOOR = 1e-12  # of the total variance
MOST_AUTO_CLASSES = 10
HIDDEN_BY_CELLS = 0.3  # share of the objective; above it, the cells were too wide for the search


@dataclass
class Fit:
    classes: Classes
    objective: float  # in squared coordinates, like the history
    history: list[float]
    converged: bool
    warnings: list[str] = field(default_factory=list)
    scores: dict[int, float] | None = None


def classes_to_expect(options: Options) -> int:
    return MOST_AUTO_CLASSES if options.n_clusters == "auto" else int(options.n_clusters)


def fit(ladder: Ladder, options: Options, given: Array | None, unit: float = 1.0) -> Fit:
    """Fit classes; `given` are start centres in coordinates, each of which is `unit` long."""
    fitter = _Fitter(ladder, options, given, unit)
    outcome = (
        fitter.fit_best_count() if options.n_clusters == "auto" else fitter.fit(options.n_clusters)
    )
    if not outcome.converged and options.tol:
        outcome.warnings.append(
            f"{options.method} had not converged after max_iter={options.max_iter}; raise max_iter"
        )
    return outcome


@dataclass
class _Fitter:
    ladder: Ladder
    options: Options
    given: Array | None
    unit: float

    @property
    def textbook(self) -> bool:
        return self.given is not None and self.options.tol == 0

    def plan(self, name: str, m: float) -> Plan:
        method, ladder = method_for(name, m), self.ladder
        floor = max(LEE_FLOOR * ladder.spread**2, TINY) if method.lands else 0.0
        tolerance = (
            -1.0 if self.textbook else max(self.options.tol * ladder.spread, 2 * ladder.grain)
        )
        return Plan(method, m, tolerance, self.options.max_iter, floor)

    def fit_best_count(self) -> Fit:
        """Choose the count by the fuzzy silhouette of the coarse samples."""
        scores: dict[int, float] = {}
        name = self.options.method if METHODS[self.options.method].has_shapes else "fcm"
        few = self.ladder.few_values(MOST_AUTO_CLASSES)
        # With a class for nearly each row, a table's silhouette is perfect and means nothing.
        most = min(len(few or self.ladder.coarse), max(2, int(self.ladder.n_samples // 3)))
        count = 2
        while count <= min(most, max(MOST_AUTO_CLASSES, _best(scores) + 3), 3 * MOST_AUTO_CLASSES):
            plan, run, _ = self.search(name, count)
            classes = Classes(name, plan.m, 0.0, run.classes, np.arange(count), count)
            scores[count] = validity.silhouette(self.ladder.coarse, classes)
            count += 1
        return replace(self.fit(_best(scores)), scores=scores)

    def fit(self, count: int) -> Fit:
        name = self.options.method
        method = METHODS[name]
        if not self.textbook and (few := self.ladder.few_values(count)):
            return self.fit_each_value(np.array(few.values, float), count)
        if method.lands:
            return self.fit_lee(count)
        plan, run = self.fit_possibilistic(count) if method.needs_eta else self.solve(name, count)
        objective = run.objective
        if run.shift > plan.tolerance:  # the last step was long, so the last sweep is out of date
            sums = self.exact().sweep(plan.method, run.classes, plan.tuning)
            objective = float(sums[:, OBJECTIVE].sum())
        classes = Classes(name, plan.m, 0.0, run.classes, np.arange(count), count)
        outcome = Fit(classes, objective, run.history, run.shift <= max(plan.tolerance, 0))
        if not self.textbook and not method.has_shapes and self.collapsed(run):
            advice = "try a lower m or fewer classes" if method.repels else _USE_PFCM
            outcome.warnings.append(f"some centres of {name} coincide at m={plan.m:g}; {advice}")
        return outcome

    def exact(self) -> Source:
        return self.ladder.source if self.textbook else self.ladder.exact

    def fit_each_value(self, values: Array, count: int) -> Fit:
        """With no more distinct samples than classes, each is a class, and the rest are spare."""
        name, live = self.options.method, len(values)
        plan = self.plan(name, self.options.m or 2.0)
        prototypes = plan.method.blank(values)
        if plan.method.needs_eta or plan.method.lands:
            prototypes[:, -1] = max(LEE_FLOOR * self.ladder.spread**2, self.ladder.grain**2, 1e-12)
        classes = Classes(name, plan.m, plan.floor, prototypes, np.arange(live), count)
        said = (
            f"there {'is' if live == 1 else 'are'} only {live} distinct {self.ladder.noun}"
            f"{'s' * (live > 1)} for {count} classes; the spare classes are empty"
        )
        return Fit(classes, 0.0, [], True, [said] * (live < count))

    def search(self, name: str, count: int) -> tuple[Plan, Run, Array]:
        """Find the best optimum of the coarse samples, lowering m if it is free and must be.

        Also return where all the starts ended.
        """
        ladder, options = self.ladder, self.options
        free = options.m is None and name == "fcm"
        for m in FUZZINESS_STEPS if free else (options.m or 2.0,):
            plan, rng = self.plan(name, m), np.random.default_rng(options.random_state)
            if self.given is not None:
                begun = ends = rivals = plan.method.blank(starts.parted(self.given, ladder, rng))[
                    None
                ]
            else:
                n_init = starts.usual_starts(count) if options.n_init == "auto" else options.n_init
                begun = starts.draw(options.init, ladder, plan, count, n_init, rng)
                runs = descend(ladder.thin, starts.loose(plan, ladder), begun)
                chosen = starts.distinct_best(runs, ladder, starts.MOST_RIVALS, starts.RIVAL)
                ends = runs.classes
                # Where the thin samples are all of them, the history should tell the whole run.
                rivals = (begun if ladder.thin is ladder.exact else ends)[chosen]
            run = self.polish(plan, rivals)
            if not free or not self.collapsed(run):
                break
        return plan, run, ends

    def polish(self, plan: Plan, rivals: Array) -> Run:
        ladder = self.ladder
        runs = [settle(ladder.coarse, ladder, self.coarse_plan(plan), rival) for rival in rivals]
        return min(runs, key=lambda run: run.objective)

    def coarse_plan(self, plan: Plan) -> Plan:
        if self.ladder.exact is self.ladder.coarse:
            return tighter(plan, self.ladder)
        return (
            replace(plan, max_sweeps=min(plan.max_sweeps, starts.SEARCH_SWEEPS))
            if plan.method.repels
            else plan
        )

    def finish(self, plan: Plan, run: Run) -> Run:
        ladder = self.ladder
        return run if ladder.exact is ladder.coarse else refine(ladder, plan, run.classes)

    def solve(self, name: str, count: int) -> tuple[Plan, Run]:
        if self.textbook and self.given is not None:
            plan = self.plan(name, self.options.m or 2.0)
            return plan, settle(
                self.ladder.source, self.ladder, plan, plan.method.blank(self.given)
            )
        plan, coarse_run, ends = self.search(name, count)
        run = self.finish(plan, coarse_run)
        hidden = coarse_run.objective < (1 - HIDDEN_BY_CELLS) * run.objective
        if (
            hidden
            and self.given is None
            and not plan.method.has_shapes
            and (finer := self.ladder.finer())
        ):
            self.ladder = finer
            return self.solve(name, count)
        if self.given is None and self.options.init == "genetic":
            rng = np.random.default_rng(self.options.random_state)
            evolved = self.finish(plan, self.polish(plan, evolve(self.ladder, plan, ends, rng)))
            run = min(run, evolved, key=lambda run: run.objective)
        return plan, run

    def fit_possibilistic(self, count: int) -> tuple[Plan, Run]:
        """PCM and PFCM take η from FCM: from its finished run, or from its first memberships."""
        name, options = self.options.method, self.options
        updated = name == "pcm" and options.eta == "update"
        if updated and self.given is not None:
            m, centers = options.m or 2.0, self.given
        else:
            first = (
                replace(self, options=replace(options, tol=Options.tol, max_iter=Options.max_iter))
                if self.textbook
                else self
            )
            fuzzy_plan, fuzzy = first.solve("fcm", count)
            m, centers = fuzzy_plan.m, fuzzy.classes[:, :-1]
        plan = self.plan(name, m)
        classes = plan.method.blank(centers)
        sums = self.exact().sweep(updating_eta(method_for("fcm", m)), classes, plan.tuning)
        classes[:, -1] = np.maximum(sums[:, -1] / np.maximum(sums[:, MASS], 1e-300), LEAST_ETA)
        if self.given is not None:
            part = plan.method.repels and not self.textbook
            rng = np.random.default_rng(options.random_state)
            classes[:, :-1] = starts.parted(self.given, self.ladder, rng) if part else self.given
        if updated:
            plan = replace(plan, method=updating_eta(plan.method))
        if self.textbook:
            return plan, settle(self.ladder.source, self.ladder, plan, classes)
        if updated:  # on wide cells, a class would shrink onto one that is not a sample
            return plan, settle(self.ladder.compact, self.ladder, plan, classes)
        return plan, self.finish(plan, self.polish(plan, classes[None]))

    def fit_lee(self, count: int) -> Fit:
        """Lee's rule and PCM1 move the centres alike, and differ by a scale on the memberships."""
        name, options, ladder = self.options.method, self.options, self.ladder
        plan, rng = self.plan(name, options.m or 2.0), np.random.default_rng(options.random_state)
        if self.given is None:
            start = starts.draw(options.init, ladder, plan, count, 1, rng)
        else:
            start = plan.method.blank(self.given)[None]
        source = ladder.source if self.textbook else ladder.compact
        run = descend(source, plan, start)[0]
        classes, m = run.classes, plan.m
        scale_to_closest(source, classes, plan.tuning)
        sums = source.sweep(plan.method, classes, plan.tuning)
        logs = np.array([*run.history, lee_logarithm(classes, sums, m)])
        n = ladder.total_weight
        with np.errstate(over="ignore"):
            # Both rules are u = (scale / d)^(1/(m-1)); PCM1's scale is 1 in the data's own units.
            scales = np.exp((m - 1) * (np.log(n) - logs))
            objectives = (
                n * scales
                if name == "lee"
                else (1 - m) * np.exp(logs - 2 * np.log(self.unit) * m / (m - 1))
            )
        classes[:, -1] = scales[-1] if name == "lee" else self.unit**-2
        found = Classes(name, m, plan.floor, classes, np.arange(count), count)
        outcome = Fit(
            found,
            float(objectives[-1]),
            objectives[:-1].tolist(),
            run.shift <= max(plan.tolerance, 0),
        )
        if (
            not self.textbook
            and validity.closest_pair(classes[:, :-1]) <= (1e-3 * ladder.spread) ** 2
        ):
            outcome.warnings.append(f"some centres of {name} coincide; {_USE_PFCM}")
        return outcome

    def collapsed(self, run: Run) -> bool:
        radius_squared = run.sums[:, OBJECTIVE].sum() / run.sums[:, MASS].sum()
        centers = run.classes[:, : self.ladder.source.coordinates.dims]
        return bool(validity.closest_pair(centers) <= COLLAPSED**2 * radius_squared)


_USE_PFCM = 'its centres do not repel each other, as those of method="pfcm" do'


def _best(scores: dict[int, float]) -> int:
    return max(scores, key=scores.__getitem__, default=1)
