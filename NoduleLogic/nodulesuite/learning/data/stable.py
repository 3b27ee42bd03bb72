"""A list of the features on which readers agree, and how it narrows the candidates of a training."""

import difflib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nodulesuite.cohorts.forecast import counted
from nodulesuite.errors import InputError, listed
from nodulesuite.radiomics.names import CLASSES

USE_ANYWAY = "If you know that they are the same features, delete the list's column 'settings'."
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Narrowing:
    """What a list left of a training's candidates. `sentence` says so, for the model's card and methods paragraph."""

    names: tuple[str, ...]
    candidates: int
    sentence: str


@dataclass(frozen=True, kw_only=True)
class StableFeatures:
    """`stable` gives, by name, the `FeatureSet.definition` with which each feature was tested; "" if unknown.

    `tested` names every feature that was tested, where the list tells. `origin` completes "the features that ...".
    """

    stable: Mapping[str, str]
    tested: frozenset[str] = field(default_factory=frozenset)
    origin: str = "were listed as stable"
    patients: frozenset[str] = field(default_factory=frozenset)
    """The ids of those whose outlines the agreement compared, where its folder tells."""

    def overlap(self, sets: Mapping[str, Iterable[str]]) -> str:
        """A sentence if any of these patients, given by held-out set, helped to choose the stable features."""
        known = {patient.casefold().lstrip("0") for patient in self.patients}
        shared = {
            name: known.intersection(one.casefold().lstrip("0") for one in ids if one) for name, ids in sets.items()
        }
        counts = [f"{counted(len(ids), 'patient')} of the {name} set" for name, ids in shared.items() if ids]
        if not counts:
            return ""
        return (
            f"By their ids, the agreement that chose the stable features included {' and '.join(counts)}. It used no "
            "label, but to keep a set wholly apart, leave its patients out of the agreement."
        )

    def narrow(self, candidates: Sequence[str], definition: Callable[[str], str] | None) -> Narrowing:
        """The `candidates` that are on the list, in their own order.

        `definition` is that of the candidates' `FeatureSet`, or None for a plain table, whose settings are unknown.
        One name stands for other numbers under other settings, so a list that was made with those is refused.
        """
        given = {name.casefold(): settings for name, settings in self.stable.items()}
        kept = [name for name in candidates if name.casefold() in given]
        if not kept:
            example = f", such as {candidates[0]}" if candidates else ""
            if candidates and definition:
                example += f" with the settings '{definition(candidates[0])}'"
            raise InputError(
                f"None of the stable features, such as {next(iter(self.stable))}, is among this model's "
                f"candidates{example}. Run 'agreement' with the feature set that the model uses."
            )
        self._check_names(candidates)
        settings = {name: given[name.casefold()] for name in kept}
        if definition:
            _check_settings(settings, definition)

        sentences = [f"Of {len(candidates)} candidate features, only the {len(kept)} that {self.origin} were used."]
        if self.tested and (untested := len(set(candidates) - self.tested - set(kept))):
            sentences.append(f"{untested} of the others had not been tested.")
        log.info(" ".join(sentences))
        if definition is None or not all(settings.values()):
            lacking = "list" if definition else "table"
            sentences.append(
                f"The {lacking} does not say with which settings its features were computed, so the list was matched "
                "by name alone."
            )
            log.warning("%s Check that the settings were the same.", sentences[-1])
        return Narrowing(names=tuple(kept), candidates=len(candidates), sentence=" ".join(sentences))

    def _check_names(self, candidates: Sequence[str]) -> None:
        """A typed name that is no feature at all is a slip. A feature of another image or region is just not needed."""
        known = {name.casefold() for name in candidates}
        typed = [name for name, settings in self.stable.items() if not settings and name.casefold() not in known]
        if slips := [name for name in typed if not _names_a_feature(name)]:
            close = difflib.get_close_matches(slips[0], candidates, n=1)
            hint = f" Is {slips[0]} meant to be {close[0]}?" if close else ""
            raise InputError(
                f"These names in the list of stable features are not features of this model: {listed(slips)}.{hint} "
                "Correct or remove them."
            )
        odd = [name for name in self.stable if name.casefold() not in known and not _names_a_feature(name)]
        if unused := [*odd, *typed]:
            log.warning("These stable features are not among this model's candidates: %s.", listed(unused, 4))


def _check_settings(tested_with: Mapping[str, str], definition: Callable[[str], str]) -> None:
    for name, settings in tested_with.items():
        if settings and settings.casefold() != definition(name).casefold():
            raise InputError(
                f"The stable features were tested with the settings '{settings}', but this model computes {name} with "
                f"'{definition(name)}', which gives other numbers under the same name. Run 'agreement' with the set "
                f"that the model uses. {USE_ANYWAY}"
            )


def _names_a_feature(name: str) -> bool:
    kind, feature = ("", "", *name.casefold().split("_"))[-2:]
    return feature in map(str.casefold, CLASSES.get(kind, ()))
