"""Which methods a job runs, with which models and options."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodulesuite.api.inputs import PathLike, as_path
from nodulesuite.core.analysis import Analyses, Analysis, check_columns
from nodulesuite.core.columns import DATE, FIRST_COLUMNS, MEASURED, OF_OUTLINE, PLACE, SEGMENT_ID
from nodulesuite.core.folder import MODEL_FILE, ModelFolder, open_model
from nodulesuite.core.method import Method
from nodulesuite.core.options import checked_options, one_or_more, options_of, several
from nodulesuite.core.side_by_side import check_named_columns, connect_readers, side_by_side
from nodulesuite.errors import InputError
from nodulesuite.methods.registry import METHODS, analysis_options, modules
from nodulesuite.outlining.outliner import KIND as OUTLINER

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`only` names modules. The `models` of a kind replace the shipped one, and several run side by side."""

    only: tuple[str, ...]
    models: tuple[Path, ...] = ()
    ignore_scope: bool = False
    explain: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.only or not set(self.only) <= set(modules()):
            methods = [METHODS[name] for name in self.only if name in METHODS and name not in modules()]
            hints = "".join(f" '{method.name}' runs as a part of {method.module}." for method in methods)
            raise InputError(f"--only is '{','.join(self.only)}'. Choose among {', '.join(modules())}.{hints}")
        for method in (one for one in METHODS.values() if one.module not in self.only):
            for one in options_of(method.analysis):
                if one.needs_its_module and self.options.get(one.name) is not None:
                    raise InputError(f"{one.flag} would not be used. Add {method.module} to --only.")

    @classmethod
    def of(
        cls,
        only: str | Iterable[str] | None = None,
        models: PathLike | Iterable[PathLike] = (),
        ignore_scope: bool = False,
        explain: bool = False,
        options: Mapping[str, object] | None = None,
    ) -> "Settings":
        """From the arguments of `analyze` or `batch`."""
        return cls(
            only=modules() if only is None else tuple(map(str, several(only))),
            models=tuple(model_path(model, "--model") for model in one_or_more(models)),
            ignore_scope=ignore_scope,
            explain=explain,
            options=checked_options(options or {}, analysis_options(), ("models", "segments", "pairs")),
        )

    def analyses(self, *, with_earlier_scan: bool = False) -> Analyses:
        """A user who names an earlier scan wants it compared, so that runs whichever modules were chosen."""
        models = self._models()
        analyses: dict[str, Analysis] = {}
        for name, method in METHODS.items():
            compares = with_earlier_scan and method.analysis.table and method.analysis.wants_earlier_scan
            if (method.module in self.only or compares) and (name in models or not method.needs_model):
                own = [self._analysis(method, folder) for folder in each_once(models.get(name, []))]
                if len(own) > 1:
                    analyses |= side_by_side(own)
                else:
                    analyses[name] = own[0] if own else self._analysis(method, None)
        declared = [column for method in METHODS.values() for column in method.columns]
        check_named_columns(analyses, [*FIRST_COLUMNS, DATE, *MEASURED, *OF_OUTLINE, *PLACE, SEGMENT_ID, *declared])
        connect_readers(analyses)
        return analyses

    @property
    def outliner(self) -> Path | None:
        """The user's own, if one is among the `models`."""
        folders = self._models().get(OUTLINER)
        return folders[0].path if folders else None

    def _analysis(self, method: Method, folder: ModelFolder | None) -> Analysis:
        """Without a `folder` it has the shipped model, if there is one."""
        folder = folder or (open_model(method.shipped_model) if method.shipped_model else None)
        declared = {one.name for one in options_of(method.analysis)}
        own = {key: value for key, value in self.options.items() if key in declared}
        analysis = method.analysis(folder=folder, ignore_scope=self.ignore_scope, explain=self.explain, **own)
        others = (column for other in METHODS.values() if other is not method for column in other.columns)
        check_columns(analysis, others)
        return analysis

    def _models(self) -> dict[str, list[ModelFolder]]:
        """By kind."""
        models: dict[str, list[ModelFolder]] = {}
        for path in self.models:
            folder = open_known_model(path, or_outliner=True)
            kind = folder.model.kind
            if kind == OUTLINER and kind in models:
                raise InputError(
                    f"{models[kind][0].path} and {path} are both {kind} models. Give one, and run again for the other."
                )
            if kind != OUTLINER and (module := METHODS[kind].module) not in self.only:
                raise InputError(f"{path} is a {kind} model, which would not be used. Add {module} to --only.")
            models.setdefault(kind, []).append(folder)
        return models


def each_once(folders: list[ModelFolder]) -> list[ModelFolder]:
    """A folder that is given twice, or with a copy of it, is one model."""
    distinct: list[ModelFolder] = []
    for folder in folders:
        if same := next((one for one in distinct if one.model == folder.model), None):
            log.warning("%s and %s are the same model, so it is applied once.", same.path, folder.path)
        else:
            distinct.append(folder)
    return distinct


def analyses_of(settings: Iterable[Settings], *, with_earlier_scan: bool = False) -> Analyses:
    """The analyses of several modules that each have settings of their own, in the order in which they run."""
    own = [item for one in settings for item in one.analyses(with_earlier_scan=with_earlier_scan).items()]
    return {key: analysis for name in METHODS for key, analysis in own if (analysis.naming.kind or key) == name}


def model_path(model: PathLike, what: str) -> Path:
    """A model's folder. The kind of a shipped model stands for that one, unless a model's folder has that name."""
    path = as_path(model, what)
    method = METHODS.get(os.fspath(model))
    if method and method.shipped_model and not (path / MODEL_FILE).exists():
        return method.shipped_model
    return Path(os.path.abspath(path))


def open_known_model(path: Path, *, or_outliner: bool = False) -> ModelFolder:
    folder = open_model(path)
    if folder.model.kind == OUTLINER and not or_outliner:
        raise InputError(f"{path} is an outliner, which predicts no label. To have it outline points, use --outliner.")
    if folder.model.kind not in (*METHODS, OUTLINER):
        raise InputError(
            f"{path} is a model of kind '{folder.model.kind}', which this release lacks. Update NoduleSuite."
        )
    return folder
