"""Logistic regression as a statistician reports it: unpenalised, with intervals that allow for clustered nodules."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

from nodulesuite.imaging.volume import Array

# Newton's method reaches a finite maximum in far fewer steps. Under separation it never settles.
LIKELIHOOD_STEPS, FIRTH_STEPS = 25, 500
SETTLED = 1e-7
# A term of which the earlier ones leave less than this share of its deviation says nothing new.
ALIASED_BELOW = 1e-6


@dataclass(frozen=True)
class Estimate:
    """A coefficient in its term's own unit, with its 95% interval."""

    value: float
    low: float
    high: float
    p: float


def independent_columns(terms: Array) -> list[int]:
    """Each column that is neither constant nor a linear combination of those before it."""
    centred, kept = terms - terms.mean(axis=0), list[int]()
    for column in np.flatnonzero(np.ptp(terms, axis=0) > 0):
        own, earlier = centred[:, column], centred[:, kept] / centred[:, kept].std(axis=0)
        rest = own - earlier @ np.linalg.lstsq(earlier, own)[0]
        if rest.std() > ALIASED_BELOW * own.std():
            kept.append(int(column))
    return kept


@dataclass(frozen=True)
class LogisticFit:
    """The maximum of the likelihood or, where separation leaves none, of Firth's penalised likelihood.

    The fit is on z-scores of the `used` terms. Any other term adds nothing to these, and has a weight of 0.
    """

    terms: Array
    truth: Array
    used: list[int]
    design: Array
    coefficients: Array
    is_firth: bool

    @classmethod
    def of(cls, terms: Array, truth: Array) -> "LogisticFit":
        used = independent_columns(terms)
        own = terms[:, used]
        design = np.column_stack([np.ones(len(truth)), (own - own.mean(axis=0)) / own.std(axis=0)])
        start = np.zeros(design.shape[1])
        coefficients, has_settled = _maximise(design, truth, start, firth=False)
        if not has_settled:
            coefficients, _ = _maximise(design, truth, start, firth=True)
        return cls(terms, truth, used, design, coefficients, not has_settled)

    @property
    def weights(self) -> Array:
        weights = np.zeros(self.terms.shape[1])
        weights[self.used] = self.coefficients[1:] / self.terms[:, self.used].std(axis=0)
        return weights

    @property
    def intercept(self) -> float:
        return float(self.coefficients[0] - self.terms.mean(axis=0) @ self.weights)

    def inflation_factors(self) -> Array:
        """Each term's variance inflation factor; NaN for one that is not used."""
        factors, scaled = np.full(self.terms.shape[1], np.nan), self.design[:, 1:]
        factors[self.used] = np.diag(np.linalg.inv(scaled.T @ scaled / len(scaled)))
        return factors

    def estimates(self, patients: Array, factors: Array | None = None) -> list[Estimate | None]:
        """Wald's for each term or, with Firth's penalty, from the profile likelihood. None for one that is not used.

        `factors` multiply the terms' variances, where more is uncertain than the regression can see.
        """
        fitted = special.expit(self.design @ self.coefficients)
        covariance = np.linalg.inv(_information(self.design, fitted))
        widening = self._design_effects(patients, fitted, covariance)
        if factors is not None:
            widening[1:] *= factors[self.used]
        estimates: list[Estimate | None] = [None] * self.terms.shape[1]
        for position, column in enumerate(self.used, 1):
            value, error = self.coefficients[position], np.sqrt(covariance[position, position] * widening[position])
            if self.is_firth:
                low, high, p = self._profile(position, error, widening[position])
            else:
                low, high = stats.norm.interval(0.95, value, error)
                p = 2 * stats.norm.sf(abs(value) / error)
            unit = self.terms[:, column].std()
            estimates[column] = Estimate(float(value / unit), float(low / unit), float(high / unit), float(p))
        return estimates

    def _design_effects(self, patients: Array, fitted: Array, covariance: Array) -> Array:
        """By how much each variance grows, since a patient's nodules are alike. It never shrinks."""
        _, groups = np.unique(patients, return_inverse=True)
        (rows, width), count = self.design.shape, groups.max() + 1
        if count == rows:
            return np.ones(width)
        influence = (self.design * (self.truth - fitted)[:, None]) @ covariance
        by_patient = np.zeros((count, width))
        np.add.at(by_patient, groups, influence)
        sandwich = np.sum(by_patient**2, axis=0)
        if self.is_firth:
            # Under separation a sandwich is far too small, but equally so with and without the clusters.
            return np.asarray(np.maximum(1, sandwich / np.sum(influence**2, axis=0)))
        correction = count / (count - 1) * (rows - 1) / (rows - width)
        return np.asarray(np.maximum(1, correction * sandwich / np.diag(covariance)))

    def _profile(self, position: int, error: float, widening: float) -> tuple[float, float, float]:
        """The interval's ends and p, from the penalised likelihood ratio over the design effect."""
        best, value = _objective(self.design, self.truth, self.coefficients, firth=True), self.coefficients[position]

        def ratio(fixed: float) -> float:
            start = self.coefficients.copy()
            start[position] = fixed
            found, _ = _maximise(self.design, self.truth, start, firth=True, fixed=position)
            return float(2 * (best - _objective(self.design, self.truth, found, firth=True)) / widening)

        def end(step: float) -> float:
            limit = stats.chi2.ppf(0.95, 1)
            while ratio(value + step) < limit:
                step *= 2
            return float(optimize.brentq(lambda fixed: ratio(fixed) - limit, value, value + step, xtol=1e-5 * error))

        return end(-2 * error), end(2 * error), float(stats.chi2.sf(ratio(0), 1))


def _information(design: Array, fitted: Array) -> Array:
    # The floor keeps the matrix invertible where probabilities round to 0 or 1.
    return np.asarray(design.T @ (design * np.maximum(fitted * (1 - fitted), 1e-14)[:, None]))


def _objective(design: Array, truth: Array, coefficients: Array, *, firth: bool) -> float:
    logits = design @ coefficients
    penalty = np.linalg.slogdet(_information(design, special.expit(logits)))[1] / 2 if firth else 0
    return float(special.log_expit(np.where(truth, logits, -logits)).sum() + penalty)


def _maximise(design: Array, truth: Array, start: Array, *, firth: bool, fixed: int = -1) -> tuple[Array, bool]:
    """The coefficients by Newton's method, and whether it settled. The one at `fixed` stays as it starts."""
    free = np.flatnonzero(np.arange(design.shape[1]) != fixed)
    coefficients, reached = start, _objective(design, truth, start, firth=firth)
    for _ in range(FIRTH_STEPS if firth else LIKELIHOOD_STEPS):
        fitted = special.expit(design @ coefficients)
        information, residual = _information(design, fitted), truth - fitted
        if firth:
            leverage = fitted * (1 - fitted) * np.sum(design @ np.linalg.pinv(information, 1e-18) * design, axis=1)
            residual = residual + leverage * (0.5 - fitted)
            # The penalty acts like a little more data at each row. Without that curvature the steps would overshoot.
            information = _information(design * np.sqrt(1 + leverage.clip(0, 1))[:, None], fitted)
        step = np.zeros(len(coefficients))
        step[free] = np.linalg.lstsq(information[np.ix_(free, free)], design[:, free].T @ residual, 1e-18)[0]
        size = max(1, np.abs(coefficients).max())
        if np.abs(step).max() < SETTLED * size:
            return coefficients + step, True
        step *= min(1, 5 * size / np.abs(step).max())
        for _ in range(40):
            if (tried := _objective(design, truth, coefficients + step, firth=firth)) >= reached - 1e-10:
                break
            step /= 2
        coefficients, reached = coefficients + step, tried
    return coefficients, False
