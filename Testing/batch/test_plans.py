"""What `sonosynth batch --check` makes of job files, tables and folders."""

import shlex
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from batch_jobs import HEAD, step, write_job

from sonosynth.cli.main import main

TABLE = "case,labels\na,a.seg.nrrd\nb,b.seg.nrrd\n"
SCAN = step("simulate", 'view = "liver"')
OF_A_FOLDER = HEAD.replace("cases.csv", "data")


@pytest.fixture
def planned(project, capsys):
    """Each case's commands, with the project's own path left out; or else what is wrong with the case."""

    def plan(*arguments, **options):
        main(["batch", write_job(*arguments, **options), "--check"])
        printed, cases = capsys.readouterr(), {}
        assert printed.out, printed.err
        for line in printed.out.replace(f"{project}/", "").splitlines():
            if line.startswith("# "):
                name, _, problem = line[2:].partition(" cannot run: ")
                cases[name] = problem or []
            else:
                cases[name].append(" ".join(shlex.split(line)[1:]))
        assert not Path("out").exists()
        return cases

    return plan


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_the_most_particular_setting_wins(planned):
    steps = "[options]\ngain = 1\nseed = 4\nview = 'liver'\n" + step("simulate", "step = 'x'")
    steps += step("simulate", "step = 'y'", "Gain = -3.5", "random_views = 2", "tgc = [-1, 0, 2]", "seed = false")
    table = "case,labels,gain,y.gain,polar\na,a.seg.nrrd,,,\nb,b.seg.nrrd,2,4,Yes\n"
    assert planned(steps, table) == {
        "a": [
            "simulate --labels=a.seg.nrrd --seed=4 --view=liver --output=out/a/x --gain=1",
            "simulate --labels=a.seg.nrrd --random-views=2 --output=out/a/y --gain=-3.5 --tgc=-1,0,2",
        ],
        "b": [
            "simulate --labels=b.seg.nrrd --seed=4 --view=liver --polar --output=out/b/x --gain=2",
            "simulate --labels=b.seg.nrrd --random-views=2 --polar --output=out/b/y --gain=4 --tgc=-1,0,2",
        ],
    }


def test_later_steps_take_the_lesion_and_each_state_of_the_breath(planned):
    touch("ct.nii", "names.json")
    steps = step("lesion cyst") + step("breathe", "states = 2") + step("simulate", "view = 'liver'", "output = 'v.png'")
    cyst, breathe, _, second = planned(steps, "case,labels,names,ct\na,a.seg.nrrd,names.json,ct.nii\n")["a"]
    assert cyst.endswith("--output=out/a/cyst/labels.seg.nrrd --ct-output=out/a/cyst/ct.nii.gz")
    assert breathe.startswith("breathe --labels=out/a/cyst/labels.seg.nrrd --ct=out/a/cyst/ct.nii.gz --states=2")
    assert second == (
        "simulate --labels=out/a/breathe/labels_1.seg.nrrd --ct=out/a/breathe/ct_1.nii.gz --view=liver "
        "--output=out/a/simulate/state-1/v.png"
    )


def test_a_sweep_goes_on_to_pseudo_ct(planned):
    last = planned(step("sweep", "view = 'liver'") + step("pseudo-ct", "depth-axis = '-k'"), TABLE)["b"][-1]
    output = "out/b/pseudo-ct/us_pseudo-CT_trained-on-simulated-US-only.nrrd"
    assert last == f"pseudo-ct out/b/sweep/us.nrrd --depth-axis=-k --output={output}"


@pytest.mark.parametrize(
    "table",
    [
        "case,labels,depth,random-views\n007,scans/a b.nrrd,120.5,3\n",
        "\ufeffCase list\r\n\r\nCase ID;Labels;Depth;Random views;\r\n007; scans\\a b.nrrd ;120,5;3,0;\r\n;;;;\r\n",
        'age\tRANDOM_VIEWS\tdepth\tlabels\tName\n# a remark\n61\t3\t1.205E2\t"scans/a b.nrrd"\t007\n',
    ],
)
def test_a_table_is_read_as_people_save_it(planned, table):
    touch("scans/a b.nrrd")
    command = "simulate --labels=scans/a b.nrrd --random-views=3 --output=out/007/simulate --depth=120.5"
    assert planned(step("simulate"), table) == {"007": [command]}


def test_paths_start_from_the_file_that_holds_them(planned):
    touch("lists/a.nrrd", "cts/a.nii")
    Path("lists/cases.csv").write_text("case,labels,names,tissue\na,a.nrrd,paper,x=fat; y=gas\n")
    steps = "[options]\nct = 'cts/{case}.nii'\n" + SCAN
    (command,) = planned(steps, head=HEAD.replace("cases.csv", "lists/cases.csv"))["a"]
    assert "--labels=lists/a.nrrd --names=paper --tissue=x=fat --tissue=y=gas --ct=cts/a.nii" in command


def test_a_folder_gives_cases_whose_files_are_called_like_the_options(planned):
    touch("data/p10/labels.nii.gz", "data/p10/labels.json", "data/p10/notes.txt", "data/p10/._labels.nii.gz")
    touch("data/p2/CT.mhd", "data/p2/CT.raw", "data/p2/segmentations/liver.nii.gz", "data/lone.seg.nrrd")
    touch("data/two/ct.nii", "data/two/ct.nrrd", "data/saved.mrb", "data/.hidden/ct.nii", "data/README.md")
    cases = planned(SCAN, head=OF_A_FOLDER)
    assert list(cases) == ["lone", "p2", "p10", "saved", "two"]
    assert "--labels=data/p10/labels.nii.gz --names=data/p10/labels.json --view" in cases["p10"][0]
    assert "--labels=data/p2/segmentations --ct=data/p2/CT.mhd" in cases["p2"][0]
    assert "could each be the ct" in cases["two"]
    assert "slicer_batch.py" in cases["saved"]


def test_patterns_find_cases_and_report_one_that_lacks_a_file(planned):
    touch("data/images/k[1]_0000.nii", "data/masks/k[1].v2.nrrd", "data/images/k2_0000.nii")
    cases = planned(
        "[files]\nct = 'images/{case}_0000.nii'\nlabels = 'masks/{case}.v*.nrrd'\n" + SCAN, head=OF_A_FOLDER
    )
    assert "--labels=data/masks/k[1].v2.nrrd --ct=data/images/k[1]_0000.nii" in cases["k[1]"][0]
    assert "masks/k2.v*.nrrd cannot be read" in cases["k2"]


@pytest.mark.usefixtures("project")
def test_a_log_that_cannot_hold_a_case_s_letters_stops_nothing():
    with Path("log.txt").open("w", encoding="cp1252") as log, redirect_stdout(log):
        assert main(["batch", write_job(SCAN, "case,labels\n患者,a.seg.nrrd\n"), "--check"]) == 0
    assert Path("log.txt").read_text("cp1252").startswith("# \\u60a3")


def test_a_fault_in_one_row_is_that_case_s_alone(planned):
    rows = "a,a.seg.nrrd,,\nb,gone.nrrd,,\nc,a.seg.nrrd,deep,\nd,a.seg.nrrd,900,\ne,a.seg.nrrd,,perhaps\nf,.,,\n"
    cases = planned(SCAN, "case,labels,depth,polar\n" + rows)
    assert isinstance(cases["a"], list)
    causes = {"b": "gone.nrrd", "c": "line 4", "d": "20 to 300", "e": "true or false", "f": "lie in each other"}
    assert [name for name, cause in causes.items() if cause not in cases[name]] == []


@pytest.mark.parametrize(
    ("job", "table", "cause"),
    [
        (HEAD.replace("= 1", "= 2") + SCAN, TABLE, "version is 2"),
        (HEAD.replace("= 1", "= '1'") + SCAN, TABLE, "write version = 1"),
        (HEAD.replace("version = 1", "") + SCAN, TABLE, "version is missing"),
        (HEAD.replace('"out"', "“out”") + SCAN, TABLE, "line 3"),
        (HEAD + "thread = 2\n" + SCAN, TABLE, "'threads'"),
        (HEAD, TABLE, "steps is missing"),
        (HEAD + SCAN.replace("[[steps]]", "[steps]"), TABLE, "[[steps]]"),
        (HEAD + SCAN + SCAN, TABLE, "two steps"),
        (HEAD + SCAN + "step = '../up'", TABLE, "letters"),
        (HEAD + SCAN + "output = '../up.png'", TABLE, "name of a file"),
        (HEAD + SCAN + "gian = 3", TABLE, "'gain'"),
        (HEAD + SCAN + "View = 'spleen'", TABLE, "set twice"),
        (HEAD + SCAN + "depth = [100, 120]", TABLE, "one value"),
        (HEAD + SCAN + "gain = true", TABLE, "give a number"),
        (HEAD + SCAN + "output = 'a.avi'", TABLE, ".mp4"),
        (HEAD + "[options]\ndiameter = 3\n" + SCAN, TABLE, "'diameter'"),
        (HEAD + step("train"), TABLE, "cannot run 'train'"),
        (HEAD + step("lesion"), TABLE, "lesion tumor"),
        (HEAD + step("simulate --view liver"), TABLE, "their own lines"),
        (HEAD + step("lesion tumor", "diameter = 900") + SCAN, TABLE, "diameter is 900"),
        (HEAD + step("lesion tumor") + step("simulate", "view = 'livre'"), TABLE, "livre"),
        (HEAD + step("breathe", "states = 1000"), TABLE, "breathing states"),
        (HEAD + step("sweep", "view = 'liver'", "angle = 500"), TABLE, "500"),
        (HEAD + SCAN, TABLE + "A,b.seg.nrrd\n", "also the name at cases.csv, line 2"),
        (HEAD + SCAN, TABLE + "../c,b.seg.nrrd\n", "line 4"),
        (HEAD + SCAN, TABLE + ",b.seg.nrrd\n", "line 4: the case has no name"),
        (HEAD + SCAN, TABLE + "Results.csv,b.seg.nrrd\n", "line 4"),
        (HEAD + SCAN, "case,labels,labels\na,a.seg.nrrd,b.seg.nrrd\n", "two columns"),
        (HEAD + SCAN, "case,labels,frequncy\na,a.seg.nrrd,5\n", "'frequency'"),
        (HEAD + SCAN, "case,labels,view\na,a.seg.nrrd,spleen\n", "column is unused"),
        (HEAD + SCAN, "case,age\na,5\n", "no column that is of use"),
        (HEAD.replace('"out"', '"."') + SCAN, TABLE, "no batch job wrote"),
    ],
)
def test_a_faulty_job_is_refused_in_one_line_before_anything_is_written(project, capsys, job, table, cause):
    assert main(["batch", write_job(job, table, head="")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert len(list(project.iterdir())) == 4
