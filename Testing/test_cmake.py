"""The extension as CMake installs it, and as Slicer finds it when the folder is dropped on its window."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR

from sonosynth import Tissue
from sonosynth.images.label_schemes import PAPER_CLASSES

CHECKOUT = Path(__file__).resolve().parents[1]
MODULES = ["USLesionEditor", "USPseudoCT", "USSimulation"]

# Only what Slicer bundles may be imported, and the library must come from where Slicer would find it.
START_SLICER = """
import sys
folder, library, *self_tests = sys.argv[1:]
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in repr(finder).lower()]
sys.modules.update(dict.fromkeys(["nibabel", "isal", "joblib"]))  # as if they were not installed
from host import application, problems
for name in ("USPseudoCT", "USLesionEditor"):
    application.start().load_module(name, folder or None)
application.start().complete_startup()
assert not [name for name in sys.modules if name.startswith(("sonosynth", "scipy"))], "loaded at start-up"
import slicer
with problems.Problems() as found:
    slicer.util.getModuleWidget("USLesionEditor")
    slicer.util.getModuleWidget("USPseudoCT")
    for name in self_tests:
        slicer.selfTests[name](msec=0)
    assert not (left := found.take()), left
assert not {"torch", "timm", "monai"} & set(sys.modules), "Slicer does not bundle these"
import sonosynth
assert sonosynth.__file__.startswith(library), sonosynth.__file__
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def start_slicer(working_folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT / "Testing")}
    run(sys.executable, "-B", "-c", START_SLICER, *arguments, cwd=working_folder, env=environment)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder, cmake = tmp_path_factory.mktemp("extension"), Path(CMAKE_BIN_DIR) / "cmake"
    # Slicer's project() asks for compilers and make. Nothing is compiled, so the machine need not have them.
    settings = ("COMPILER_ID_RUN=1", "COMPILER_FORCED=1", f"COMPILER={cmake}")
    no_tools = [f"-DCMAKE_{language}_{setting}" for language in ("C", "CXX") for setting in settings]
    no_tools.append(f"-DCMAKE_MAKE_PROGRAM={cmake}")
    slicer_dir = CHECKOUT / "Testing" / "host" / "cmake"
    run(cmake, "-S", CHECKOUT, "-B", folder / "build", f"-DSlicer_DIR={slicer_dir}", "-DBUILD_TESTING=ON", *no_tools)
    run(cmake, "--install", folder / "build", "--prefix", folder / "install")
    return folder / "install" / "qt-scripted-modules"


def test_the_install_holds_the_whole_library_and_no_stray_module(installed):
    def files(root):
        return {path.relative_to(root) for path in (root / "sonosynth").rglob("*.*") if path.suffix != ".pyc"}

    assert files(installed) == files(CHECKOUT)
    assert sorted(path.stem for path in installed.glob("*.py")) == MODULES
    assert {path.stem for path in installed.glob("Resources/Icons/*.png")} >= set(MODULES)
    assert not list(installed.rglob("*.pyc"))


def test_the_installed_modules_pass_their_self_tests_on_the_installed_library(installed, tmp_path):
    start_slicer(tmp_path, installed, installed, *MODULES)


def test_the_dropped_folder_offers_just_the_modules_and_they_find_the_library(tmp_path):
    def is_module(path):
        classes = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.ClassDef)]
        return any(
            node.name == path.stem and ast.unparse(node.bases[0]) == "ScriptedLoadableModule" for node in classes
        )

    assert sorted(path.stem for path in CHECKOUT.glob("*/*.py") if is_module(path)) == MODULES
    start_slicer(tmp_path, "", CHECKOUT)


@pytest.mark.parametrize(
    ("name", "labels"), [("Tissues", [tissue.label for tissue in Tissue]), ("PaperClasses", list(PAPER_CLASSES))]
)
def test_slicer_reads_the_colour_tables_as_the_library_numbers_them(installed, name, labels):
    import slicer

    table, storage = slicer.vtkMRMLColorTableNode(), slicer.vtkMRMLColorTableStorageNode()
    table.SetTypeToFile()
    storage.SetFileName(str(installed / "Resources" / "ColorTables" / f"SonoSynth{name}.ctbl"))
    assert storage.ReadData(table)
    assert [table.GetColorName(value).replace("_", " ") for value in range(table.GetNumberOfColors())] == labels
    liver = table.GetLookupTable().GetTableValue(labels.index("liver"))
    assert tuple(round(255 * channel) for channel in liver[:3]) == Tissue.LIVER.color
