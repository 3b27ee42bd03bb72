"""Running again, or at the same time, loses nothing that the user edited or added."""

import json
import shutil

import pytest
from support import make_cohort, make_scan, read_csv, read_json, run, save, write_csv

from nodulesuite.api import one_scan as analyze
from nodulesuite.cohorts.drafting import draft
from nodulesuite.cohorts.key import key_path
from nodulesuite.cohorts.reopening import reopen_scan
from nodulesuite.errors import InputError
from nodulesuite.files import safe_name
from nodulesuite.running import claims
from nodulesuite.running.pool import Workers

FAST = ("--only", "habitat")


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(Workers, "run", lambda _, task, items: enumerate(map(task, items)))


@pytest.fixture
def dated(tmp_path):
    """One patient's two scans. A row of each fails, so both are computed again on every run."""
    files = [save(tmp_path / f"visit{seed}", *make_scan(seed=seed)) for seed in (0, 1)]
    rows = [
        {"patient": "p", "date": f"202{year}-01-01", "image": image, "mask": mask, "segment": segment, "nodule": name}
        for year, (image, mask) in enumerate(files)
        for segment, name in ((2, "A"), (9, "B"))
    ]
    return write_csv(tmp_path / "c.csv", rows)


def edit(paths):
    """Gives each file's new content."""
    for path in paths:
        with path.open("a") as stream:
            stream.write(f"mine: {path.name}\n")
    return {path: path.read_bytes() for path in paths}


def lost(edits, folder):
    kept = {path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [path for path, content in edits.items() if content not in kept]


@pytest.mark.parametrize("change", ["nothing", "settings", "cohort", "store"])
def test_a_batch_keeps_every_edited_or_added_file(dated, tmp_path, change):
    out = tmp_path / "out"
    words = ["batch", dated, "-o", out, "--only", "risk,habitat", "--moran-map"]
    assert run(*words) == 1
    maps = sorted(out.glob("habitats/*/*"))
    added = edit([out / "notes.txt", out / ".partial-notes", maps[0].with_name("copy-0123456789.seg.nrrd")])
    edits = edit([*maps, out / "follow_up.csv", out / "report.html", out / "run.json", key_path(out)])
    if change == "settings":
        words += ["--habitat-radius", "3"]
    elif change == "cohort":
        write_csv(dated, [row | {"scan": "named"} for row in read_csv(dated)[2:]])
    elif change == "store":
        for file in (out / ".nodulesuite").rglob("*.json"):
            file.write_text("")
    assert run(*words) == 1
    assert lost(edits, tmp_path) == []
    assert {path: path.read_bytes() for path in added} == added
    if change == "nothing":
        assert all(path.read_bytes() == edits[path] for path in maps)
    else:
        assert b"mine" not in (out / read_csv(out / "nodules.csv")[0]["habitat_map"]).read_bytes()


def test_a_table_saved_while_a_batch_runs_is_kept(tmp_path, monkeypatch):
    out, edits = tmp_path / "out", {}

    def run_and_edit(_, task, items):
        edits.update(edit([out / "nodules.csv"]) if items else {})
        return enumerate(map(task, items))

    monkeypatch.setattr(Workers, "run", run_and_edit)
    assert run("batch", make_cohort(tmp_path, 1), "-o", out, *FAST) == 0
    assert (len(edits), lost(edits, out)) == (1, [])


@pytest.mark.parametrize("name", ["f.csv", "f.xlsx"])
def test_features_sets_a_table_aside_only_if_it_was_edited(tmp_path, name):
    words = ("features", make_cohort(tmp_path, 1), "--set", "rgga", "-o", tmp_path / name)
    assert (run(*words), run(*words)) == (0, 0)
    assert not (tmp_path / f"{name}.earlier").exists()
    edits = edit([tmp_path / name])
    assert run(*words) == 0
    assert lost(edits, tmp_path / f"{name}.earlier") == []


@pytest.mark.parametrize("named", [False, True])
def test_a_folder_of_release_0_1_0_opens_is_computed_again_and_loses_nothing(tmp_path, chest, named):
    image, mask = save(tmp_path / "Doe", *chest)
    scan, out = "baseline" if named else "Doe/ct.nii.gz", tmp_path / "out"
    cohort = write_csv(tmp_path / "c.csv", [{"scan": scan if named else "", "image": "Doe/ct.nii.gz", "mask": mask}])
    habitats = f"habitats/{safe_name(scan, '')}/{safe_name('1', 'Segment_1', 0, 0)}.seg.nrrd"
    record = {
        "request": 0,
        "row": {"status": "ok", "volume_mm3": -1},
        "details": {},
        "pictures": {},
        "files": [habitats],
    }
    stored = {
        "key": "0" * 32,
        "split_pieces": False,
        "sources": [{"image": str(image), "mask": str(mask)}],
        "records": [record],
    }
    for name, value in {
        ".nodulesuite/owner.json": {"command": "batch", "absolute": str(cohort.resolve()), "relative": "../../c.csv"},
        ".nodulesuite/finished.json": ["0" * 32, 1],
        f".nodulesuite/scans/{safe_name(scan, '')}.json": stored,
        ".nodulesuite/follow-up/0.json": [{"scan": scan}],
        habitats: "",
    }.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(json.dumps(value))
    edits = edit([out / habitats, out / "nodules.csv", out / "follow_up.csv"])
    assert reopen_scan(out, "", scan).sources == [(image, mask)]
    assert run("batch", shutil.copy(cohort, tmp_path / "other.csv"), "-o", out, *FAST) == 2
    assert run("batch", cohort, "-o", out, *FAST) == 0
    assert lost(edits, out / "earlier") == []
    assert [float(row["volume_mm3"]) > 0 for row in read_csv(out / "nodules.csv")] == [True] * 3
    assert not any("Doe" in path.read_text() for path in (out / ".nodulesuite").rglob("*.json"))


@pytest.mark.parametrize("second", ["analyze", "batch"])
@pytest.mark.parametrize("step", ["id_of_voxels", "analyse_scan"])
def test_of_two_jobs_into_one_folder_one_is_refused(tmp_path, chest, monkeypatch, second, step):
    """The second job runs from start to end while the first is at `step`."""
    out, statuses, original = tmp_path / "out", {}, getattr(analyze, step)
    inputs = [make_cohort(tmp_path, 1)] if second == "batch" else [*save(tmp_path / "b", *chest), "--segment", "2"]

    def interrupted(*arguments, **options):
        monkeypatch.setattr(analyze, step, original)
        statuses["second"] = run(second, *inputs, "-o", out, *FAST)
        return original(*arguments, **options)

    monkeypatch.setattr(analyze, step, interrupted)
    statuses["first"] = run("analyze", *save(tmp_path, *chest), "-o", out, *FAST)
    assert sorted(statuses.values()) == [0, 2]
    rows = read_csv(out / "nodules.csv")
    assert (len(rows) == 3) == (statuses["first"] == 0)
    assert {out / row["habitat_map"] for row in rows} == set(out.glob("habitats/*/*"))


def test_a_draft_does_not_replace_a_file_that_appeared_meanwhile(tmp_path, chest, monkeypatch):
    save(tmp_path / "d", *chest)
    pair_up = draft.pair_up
    monkeypatch.setattr(draft, "pair_up", lambda *given: (tmp_path / "c.csv").write_text("mine") and pair_up(*given))
    assert run("cohort", tmp_path / "d", "-o", tmp_path / "c.csv") == 2
    assert (tmp_path / "c.csv").read_text() == "mine"


def test_training_keeps_its_results_and_the_users_if_its_folder_comes_into_use(tmp_path):
    def train():
        with claims.workplace(tmp_path / "model", "train", tmp_path / "c.csv") as (_, staged):
            (staged / "model.json").write_text("ours")
            (tmp_path / "model").mkdir()
            edit([tmp_path / "model" / "model.json", tmp_path / "model.unfinished" / "notes.txt"])

    with pytest.raises(InputError, match="model-2"):
        train()
    assert {path.parent.name: path.read_text()[:4] for path in tmp_path.glob("*/*")} == {
        "model": "mine",
        "model-2": "ours",
        "model.unfinished": "mine",
    }


def test_checkpoints_are_resumed_only_by_the_code_that_made_them(tmp_path, monkeypatch):
    found = []

    def train():
        with claims.workplace(tmp_path / "model", "train", tmp_path / "c.csv") as (state, _):
            found.append((state / "fits").exists())
            (state / "fits").mkdir(exist_ok=True)
            assert "c.csv" not in str(read_json(state / "owner.json"))
            raise KeyboardInterrupt

    for code in ("old", "old", "new"):
        monkeypatch.setattr(claims, "code_fingerprint", lambda code=code: code)
        with pytest.raises(KeyboardInterrupt):
            train()
    assert found == [False, True, False]
