"""The part of a scan's report that is not for the patient's record: the learned scores, and the models behind them."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nodulesuite.core.analysis import Analyses, Map
from nodulesuite.core.columns import Column, shown
from nodulesuite.core.display import MISSING, outline_fault
from nodulesuite.core.folder import ModelSummary
from nodulesuite.core.naming import Naming
from nodulesuite.core.results import NoduleResult
from nodulesuite.core.segments import OK
from nodulesuite.reports.document import Beside, Block, Figure, Figures, Heading, Paragraph, Table, Together
from nodulesuite.reports.pictures import MAP_PIXELS, as_jpeg, tinted_planes
from nodulesuite.reports.sections import reported
from nodulesuite.reports.summary import NoduleSummary
from nodulesuite.running.provenance import RunRecord

APART = (
    "These results are for research, and are not part of the summary. NoduleSuite's learned scores change no category."
)
MAP_MM, MAPS_MM, SHAP_MM = 27.0, 90.0, 120.0
COLUMNS_ON_PAGE = 6


def research_pages(
    nodules: Sequence[NoduleSummary], maps: Mapping[str, Map], analyses: Analyses, run: RunRecord
) -> list[Block]:
    if not nodules:
        return [_versions(run)]
    columns = [column for analysis in analyses.values() for column in analysis.named_columns]
    return [
        Heading("Research scores", 1, starts_page=True),
        Paragraph(APART, "small"),
        *_overview([one.result for one in nodules], [one for one in columns if one.in_overview]),
        *(block for nodule in nodules for block in _scores(nodule, maps, analyses, run)),
        *_models(analyses, run),
        _versions(run),
    ]


def _overview(results: Sequence[NoduleResult], columns: Sequence[Column]) -> list[Block]:
    """Many models have more columns than fit a page, and so take several tables."""
    if len(results) < 2:
        return []
    tables: list[Block] = []
    for start in range(0, len(columns), COLUMNS_ON_PAGE):
        part = columns[start : start + COLUMNS_ON_PAGE]
        rows = [[str(one.row["nodule"]), *(column.text(one.row) for column in part)] for one in results]
        tables.append(Table("", ["Nodule", *(column.heading for column in part)], rows, folds=False))
    return tables


def _scores(nodule: NoduleSummary, maps: Mapping[str, Map], analyses: Analyses, run: RunRecord) -> list[Block]:
    """Each of several models of one kind has a part of its own, under its name."""
    result, row = nodule.result, nodule.result.row
    state = str(row["status"]) if row["status"] != OK else outline_fault(row) and f"outline: {outline_fault(row)}"
    head: list[Block] = [Heading(nodule.title + (f" ({state})" if state else ""))]
    if row["message"]:
        head.append(Paragraph(str(row["message"]), "note"))
    named = {key: analysis for key, analysis in analyses.items() if analysis.naming}
    own_results = {key: result.of_model(analysis.naming) for key, analysis in named.items()}
    elsewhere = {path for own in own_results.values() for path in own.files}
    rest = replace(result, files=[path for path in result.files if path not in elsewhere])
    blocks = _part(head, nodule, rest, maps, _unnamed(analyses), run["models"])
    for key, analysis in named.items():
        naming = analysis.naming
        title = [Heading(f"{naming.title}: {nodule.title}", 3)]
        models = {naming.kind: run["models"][key]}
        blocks += _part(title, nodule, own_results[key], maps, {naming.kind: analysis}, models)
    return blocks


def _part(
    head: Sequence[Block],
    nodule: NoduleSummary,
    result: NoduleResult,
    maps: Mapping[str, Map],
    analyses: Analyses,
    models: Mapping[str, ModelSummary],
) -> list[Block]:
    """What these analyses found in a nodule. `result` has their columns under their own names."""
    assert nodule.segment.nodule is not None
    row, columns = result.row, [column for analysis in analyses.values() for column in analysis.columns]
    card = [[heading, text] for heading, text in shown(columns, row).items() if text != MISSING]
    beside: list[Block] = [Table("", [], card, folds=False)] if card else []
    beside += [block for analysis in reported(analyses) for block in analysis.beside_pictures(result)]
    label_maps = [maps[path] for path in result.files if maps[path].styles and path != row.get("outline_map")]
    figures = [
        Figure(as_jpeg(picture), f"{plane.capitalize()} {found.title}", MAP_MM * picture.width / MAP_PIXELS)
        for found in label_maps
        for plane, picture in tinted_planes(nodule.segment.nodule, found).items()
    ]
    body = [Beside([Figures(figures)], beside, MAPS_MM)] if figures else beside
    below = [block for analysis in reported(analyses) for block in analysis.below_pictures(result)]
    explained = {name: models[name] for name in analyses if name in models}
    return [Together([*head, *body]), *_explanations(result, explained), *below]


def _explanations(result: NoduleResult, models: Mapping[str, ModelSummary]) -> list[Block]:
    blocks: list[Block] = []
    for name, model in models.items():
        if explanation := result.details.get(name, {}).get("explanation"):
            caption = f"SHAP values of {model['name']}: what moved the result from that of average features"
            blocks.append(Figures([Figure(base64.b64decode(explanation["png"]), caption, SHAP_MM, "image/png")]))
    return blocks


def _models(analyses: Analyses, run: RunRecord) -> list[Block]:
    blocks: list[Block] = [Heading("Models and their scope")]
    blocks += [block for one in reported(_unnamed(analyses)) for block in one.about()]
    for key, model in run["models"].items():
        naming = Naming.of(model)
        about = [block for one in reported({key: analyses[key]}) for block in one.about()] if naming else []
        card = Table("", [], list(model["card"].items()), folds=False)
        blocks.append(Together([Heading(naming.title if naming else model["name"], 3), *about, card]))
    return blocks


def _unnamed(analyses: Analyses) -> Analyses:
    return {key: analysis for key, analysis in analyses.items() if not analysis.naming}


def _versions(run: RunRecord) -> Block:
    return Paragraph(", ".join(f"{name} {version[:12]}" for name, version in run["versions"].items()), "small")
