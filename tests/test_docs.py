"""The docs' examples run, on tiny networks and for one step each, and their links lead somewhere."""

import os
import re
import shlex
import shutil
from pathlib import Path

import keras
import pytest
from helpers import ROOT, photo, randomized, save

import sr_keras
from sr_keras import archive, presets
from sr_keras.loading import archive_header
from sr_keras.models import CWSR, MAMNet

# Point this at an earlier release's checkout to see that its examples still run.
DOCS = Path(os.environ.get("SR_KERAS_TEST_DOCS", ROOT))
PAGES = [DOCS / "README.md", *sorted((DOCS / "docs").glob("*.md"))]
SETS = ("photos", "val", "set5", "set14", "div2k", "datasets/bsd200", "datasets/waterloo")
# These need a server, another machine, or a package or file that the tests do not have.
NOT_RUN = re.compile(
    r"sr-keras demo|--coordinator|\bdask\b|lpips|Perceptual|--loss|\.mp4|\| *sr-keras|sr-keras .*[<>|]"
)
SHORT = {"--steps": "1", "--seeds": "1", "--batch-size": "3", "--patch-size": "16", "--blocks": "1", "--levels": "1"}


def examples(page):
    """Each block of Python, and each `sr-keras` command as its arguments."""
    for language, code in re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text()):
        lines = [code] if language == "python" else code.replace("\\\n", " ").splitlines()
        for line in lines:
            if NOT_RUN.search(line):
                continue
            if language == "python":
                yield line
            elif line.startswith("sr-keras "):
                yield shlex.split(line, comments=True)[1:]


@pytest.fixture(scope="module")
def tiny_presets(tmp_path_factory):
    """A folder with a network of one narrow block for each preset."""
    folder = tmp_path_factory.mktemp("weights")
    for preset in presets.catalogue().values():
        header, _ = archive.load(presets.WEIGHTS / preset["file"])
        if header["network"] == "cwsr":
            shutil.copy(presets.WEIGHTS / preset["file"], folder)
        else:
            model = randomized(MAMNet(**header["arguments"] | {"blocks": 1, "filters": 8}))
            archive.save(folder / preset["file"], archive_header(model), model.arrays())
    return folder


@pytest.fixture
def small_world(tmp_path, monkeypatch, tiny_presets):
    """The files that the examples name, and short versions of everything that takes long."""
    monkeypatch.chdir(tmp_path)
    for name in ("examples/astronaut.png", "photo.jpg", "moving.gif"):
        save(tmp_path / name, photo(24, 20))
    for folder in SETS:
        for index in range(2):
            save(tmp_path / folder / f"{index}.png", photo(192, 192, offset=30 * index))
    monkeypatch.setattr(presets, "WEIGHTS", tiny_presets)
    monkeypatch.setattr(MAMNet.__init__, "__kwdefaults__", MAMNet.__init__.__kwdefaults__ | {"blocks": 1, "filters": 8})
    monkeypatch.setattr(CWSR.__init__, "__kwdefaults__", CWSR.__init__.__kwdefaults__ | {"levels": 1})
    monkeypatch.setattr("sr_keras.models.cwsr.network.WIDTHS", (8, 8, 8, 8))
    fit, train = keras.Model.fit, sr_keras.train

    def short_fit(model, *arguments, **options):
        is_ours = options.get("verbose") == 0  # `train` ends its own `fit`.
        return fit(model, *arguments, **options if is_ours else options | {"steps_per_epoch": 1, "epochs": 1})

    def short_train(*arguments, **options):
        return train(*arguments, **options | {"minutes": None, "steps": 1 + options.get("extend", 0)})

    monkeypatch.setattr(keras.Model, "fit", short_fit)
    monkeypatch.setattr(sr_keras, "train", short_train, raising=False)


def shortened(arguments):
    if arguments[0] == "maps":
        return [*arguments, "--blocks", "1", "--channels", "1"]
    if arguments[0] not in ("train", "ablate"):
        return arguments
    words = " ".join(arguments).replace("--minutes", "--steps").split()
    words = [SHORT.get(before, word) for before, word in zip(["", *words], words, strict=False)]
    return [*words, "--steps", "2"] if "--extend" in words else [*words, "--steps", "1", "--patch-size", "16"]


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, small_world, cli):
    names = {}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        else:
            status, _, errors = cli(*shortened(example))
            assert status == 0, f"{example}: {errors}"


@pytest.mark.parametrize(
    "page", [*PAGES, DOCS / "CHANGELOG.md", DOCS / "datasets/README.md"], ids=lambda page: page.name
)
def test_a_pages_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
