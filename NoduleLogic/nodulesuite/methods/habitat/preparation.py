"""Each region's features for training, and again after perturbation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nodulesuite.core.analysis import Analysis, Outcome
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.feature_set import SECONDS_PER_FEATURE, feature_columns
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.volume import Volume
from nodulesuite.methods.habitat import clusters, mapping, perturbation

RETEST = "retest "


def cluster_regions(k: int) -> tuple[str, ...]:
    return tuple(f"cluster{number}" for number in range(1, k + 1))


@dataclass(kw_only=True)
class HabitatPreparation(Analysis):
    """`regions` are Moran habitats or the whole nodule; `k` adds that many k-means clusters."""

    regions: tuple[str, ...]
    radius_mm: float = mapping.DEFAULT_RADIUS_MM
    k: int = 0
    margin = mapping.MARGIN
    needs_radiomics = True

    @property
    def columns(self) -> list[Column]:
        names = [name for region in (*self.regions, *cluster_regions(self.k)) for name in mapping.region_names(region)]
        overlaps = [f"{region}_dice" for region in (*mapping.HABITATS, *cluster_regions(self.k))]
        return feature_columns([*names, *(RETEST + name for name in names), *overlaps])

    @property
    def seconds_per_nodule(self) -> float:
        return len(self.columns) * SECONDS_PER_FEATURE

    def settings(self) -> dict[str, object]:
        return {"regions": self.regions, "radius_mm": self.radius_mm, "k": self.k}

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        first = mapping.varied_habitats(nodule, radius_mm=self.radius_mm)
        second = mapping.habitats_on(*perturbation.perturbed(nodule, first.hu), radius_mm=self.radius_mm)
        outcome = Outcome()

        def add(regions: Sequence[str], numbered: Sequence[str], labels: Volume, retest_labels: Volume) -> None:
            """The features of `regions` in both maps, and the Dice of the `numbered` regions between them."""
            retest = mapping.region_features(retest_labels, second.hu, regions)
            overlaps = perturbation.dice_by_label(labels, retest_labels, len(numbered))
            outcome.values |= mapping.region_features(labels, first.hu, regions)
            outcome.values |= {RETEST + name: value for name, value in retest.items()}
            outcome.values |= {f"{region}_dice": value for region, value in zip(numbered, overlaps, strict=True)}

        add(self.regions, mapping.HABITATS, first.labels, second.labels)
        if self.k:
            add(cluster_regions(self.k), cluster_regions(self.k), self._clusters(first), self._clusters(second))
        return outcome

    def _clusters(self, habitats: mapping.HabitatMap) -> Volume:
        labels_zyx = clusters.cluster_map(habitats.hu.array_zyx, habitats.labels_zyx > 0, self.k)
        return replace(habitats.hu, array_zyx=labels_zyx)


class Silhouettes(Analysis):
    """How well each number of clusters fits each nodule."""

    margin = mapping.MARGIN

    @property
    def columns(self) -> list[Column]:
        return [Column(str(k)) for k in clusters.CANDIDATES]

    @property
    def seconds_per_nodule(self) -> float:
        """A study's forecast is made before this pass, so it includes the next, which extracts the features."""
        return 0.11

    def settings(self) -> dict[str, object]:
        return {"k": clusters.CANDIDATES}

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        found = mapping.map_habitats(nodule)
        values = found.hu.array_zyx[found.labels_zyx > 0]
        return Outcome({str(k): clusters.silhouette(values, k) for k in clusters.CANDIDATES})
