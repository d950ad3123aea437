"""From a fixed point of the coarse samples to that of the exact ones, in few passes over those.

An exact sweep, less a coarse one at the same centres, tells what the bins have lost. With that
added to every step, the coarse problem has nearly the exact answer. That is one round.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from fcmseg.engine.descent import Plan, Run, corrected, settle, tighter
from fcmseg.engine.iteration import zero_sums
from fcmseg.engine.sample_sets import SampleSets
from fcmseg.engine.samples import Planes
from fcmseg.kernels.sums import MASS, MOMENT, OBJECTIVE
from fcmseg.kernels.views import Array

INNER_SWEEPS = 150  # of the coarse samples in one round; a round that needs more has stalled
FEW_ROUNDS, MOST_ROUNDS = 5, 16  # after which sweeping the exact samples is quicker
FEW_SAMPLES = 200_000  # up to here, that is so after FEW_ROUNDS
SLOW = 0.3  # a round that leaves more of the last one's shift calls for a closer set
FLAT = 1e-4  # of the objective: a round that gains less is not worth its sweep
# In plain steps. A round that goes farther is on so level an objective, as that of pure noise, that
# a sample's chance unevenness leads it.
LEVEL = 110
ROUNDING = 2e-8  # of an objective summed from float32
TRUSTED = 64  # in tolerances: how far a last round may move without another exact sweep
BINS_IN_A_RADIUS = 2.7  # with fewer, the corrected problem of a photo strays from the exact one
TIE_REACH = 0.08  # of the classes' radius: about how far the bins put a hard class's centre off
# A sample with n pixels in its lightest class misjudges a move of d by at most this times d / √n.
# On 400 runs over photos and pages it was 0.3 as a rule, and 1.17 at worst.
SAMPLE_ERROR = 1.25


def refine(sets: SampleSets, plan: Plan, start: Run) -> Run:
    refining = _Refining(sets, plan, sets.coarse)
    if not plan.iteration.continuous:
        return refining.by_near_ties(start)
    return refining.by_rounds(refining.on_narrow_bins(start).prototypes)


def _move(start: Run, end: Run) -> float:
    return float(np.abs(end.prototypes - start.prototypes).max())


@dataclass
class _Refining:
    sets: SampleSets
    plan: Plan
    coarse: Planes
    history: list[float] = field(default_factory=list)  # of the exact sweeps

    def on_narrow_bins(self, run: Run) -> Run:
        """Descend on ever finer bins, until they are narrow beside the classes."""
        sets, is_smooth = self.sets, self.plan.iteration.smooth
        while is_smooth and BINS_IN_A_RADIUS * sets.width_of(self.coarse) > run.radius:
            if not self._take_closer():
                break
            run = settle(self.coarse, sets, self.plan, run.prototypes)
        return run

    def by_rounds(self, prototypes: Array) -> Run:
        """If a round raises the objective, the bins were too wide, and finer ones follow."""
        sets, plan, history = self.sets, self.plan, self.history
        best = Run(prototypes, zero_sums(prototypes), history, np.inf)
        while self._may_go_on() and not sets.is_near_exact(self.coarse):
            before = best.shift
            latest = Run(prototypes, sets.exact.sweep(plan.iteration, prototypes))
            if self._falls(latest):
                best = latest
            elif not self._take_closer():
                break
            solved = self._solved(self.coarse, best)
            if sets.are_of_thinned and _move(best, solved) > LEVEL * solved.first_shift:
                self.sets = sets = sets.unthinned()
                self.coarse = sets.coarse
                solved = self._solved(self.coarse, best)
            best.shift, prototypes = solved.first_shift, solved.prototypes
            moved = _move(best, solved)
            if best.shift <= plan.tolerance:
                is_close = moved <= TRUSTED * plan.tolerance and solved.shift < best.shift
                return replace(best, prototypes=prototypes) if is_close else best
            if self._is_flat() and best.shift <= self._flat_tolerance():
                return replace(best, shift=0.0)
            if len(history) >= plan.max_sweeps:
                return best
            if confirmed := self._confirmed(best, prototypes, moved):
                return confirmed
            if best is latest and best.shift > SLOW * before and self._take_closer():
                prototypes = self._solved(self.coarse, best).prototypes
        return self._by_exact_sweeps(best.prototypes)

    def by_near_ties(self, run: Run) -> Run:
        """Hard classes change only by the samples near a border, so those stand in for the bins."""
        plan, reach, prototypes = self.plan, TIE_REACH * run.radius, run.prototypes
        while self._may_go_on():
            sums, ties, are_all = self.sets.exact.near_ties(plan.iteration, prototypes, reach)
            if not self._falls(latest := Run(prototypes, sums)):
                break
            run, solved = latest, self._solved(ties, latest, plan)
            run.shift, prototypes = solved.first_shift, solved.prototypes
            if len(self.history) >= plan.max_sweeps or not np.isfinite(solved.shift):
                return run
            moved = np.linalg.norm(prototypes - run.prototypes, axis=1).max()
            # No other sample can then have changed its class, so the answer is exact.
            if are_all and moved <= reach and solved.shift <= plan.tolerance:
                self.history[-1] += solved.objective - solved.history[0]
                solved.sums[:, OBJECTIVE] = self.history[-1] / len(prototypes)  # not the ties' own
                return Run(prototypes, solved.sums, self.history, solved.shift)
            if run.shift <= plan.tolerance:
                return run
        return self._by_exact_sweeps(run.prototypes)

    def _may_go_on(self) -> bool:
        return len(self.history) < (FEW_ROUNDS if self._is_small else MOST_ROUNDS)

    @property
    def _is_small(self) -> bool:
        """Slow rounds stop far from the fixed point. A small image can afford to go all the way."""
        return self.sets.n_samples <= FEW_SAMPLES

    def _falls(self, latest: Run) -> bool:
        """Whether an exact sweep is the best so far. If so, it joins the history."""
        objective, history = float(latest.sums[:, OBJECTIVE].sum()), self.history
        if history and not (
            objective <= history[-1] * (1 + ROUNDING) and latest.sums[:, MASS].all()
        ):
            return False
        history.append(objective)
        latest.history = history
        return True

    def _take_closer(self) -> bool:
        closer = self.sets.closer_than(self.coarse)
        self.coarse = self.coarse if closer is None else closer
        return closer is not None

    def _solved(self, coarse: Planes, exact: Run, plan: Plan | None = None) -> Run:
        plan = plan or tighter(self.plan, self.sets)
        brief = Plan(plan.iteration, plan.tolerance, min(plan.max_sweeps, INNER_SWEEPS))
        return corrected(coarse, brief, exact)

    def _confirmed(self, exact: Run, prototypes: Array, moved: float) -> Run | None:
        """After a short move, a sample tells how the exact sums changed, in place of a sweep."""
        iteration = self.plan.iteration
        if not iteration.smooth or not (thinned := self.sets.thinned):
            return None
        lightest = max(0.0, float(exact.sums[:, MASS].min())) / thinned.weight
        if not SAMPLE_ERROR * moved <= self._flat_tolerance() * np.sqrt(lightest):
            return None
        before, after = (thinned.sweep(iteration, at) for at in (exact.prototypes, prototypes))
        estimate = Run(prototypes, exact.sums + after - before)
        solved = self._solved(self.coarse, estimate)
        if not np.abs(solved.prototypes - prototypes).max() <= moved / 4:
            return None
        # The objective falls by half the gradient times the move, as any parabola does.
        centers, masses = exact.prototypes[:, : iteration.dims], exact.sums[:, [MASS]]
        slopes = masses * centers - exact.sums[:, MOMENT : MOMENT + iteration.dims]
        self.history[-1] += float(np.vdot(slopes, solved.prototypes[:, : iteration.dims] - centers))
        return Run(solved.prototypes, estimate.sums, self.history, thinned_sums=after)

    def _by_exact_sweeps(self, prototypes: Array) -> Run:
        plan = tighter(self.plan, self.sets) if self._is_small else self.plan
        if self.sets.is_near_exact(self.coarse) and not self._is_small:
            plan = replace(plan, tolerance=self._flat_tolerance())  # as so many classes leave it
        plan = replace(plan, max_sweeps=plan.max_sweeps - len(self.history))
        run = settle(self.sets.compact, self.sets, plan, prototypes)
        shift = run.shift if run.shift > plan.tolerance else 0.0
        return replace(run, history=self.history + run.history, shift=shift)

    def _is_flat(self) -> bool:
        """Classes of pure noise can turn about their middle for ever, at no gain."""
        history = self.history
        return len(history) > 2 and history[-2] - history[-1] <= FLAT * history[-1]

    def _flat_tolerance(self) -> float:
        """`tol` times 0.8 of the range, and not the spread: one to five times the usual tolerance.

        With 8 bits that is still under 0.01 of a grey level.
        """
        return self.plan.tolerance * min(max(0.8 * self.sets.extent / self.sets.spread, 1), 5)
