"""What each command writes in a job, and which of its files the later steps take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from sonosynth.batch.options import Argument, Value
from sonosynth.editing.breathing_states import DEFAULT_STATES
from sonosynth.images.tables import column_key
from sonosynth.pseudoct.model_description import describe_model

DEFAULT_OUTPUTS = {
    "lesion": "labels.seg.nrrd",
    "breathe": "",
    "simulate": "",
    "sweep": "us.nrrd",
    "register": "us_to_ct.tfm",
    "prepare": "",
    "pseudo-ct": "{model}.nrrd",
}
"""The commands that a step can run, and their output in the step's folder: a file, or the folder itself."""

Settings = dict[str, Value]

_OF_THE_OLD_LABELS = dict.fromkeys(("names", "tissue"), False)
_OF_THE_FIT = ("us-landmarks", "ct-landmarks", "frame", "us-frame", "ct-frame", "rigid", "pair-by", "exclude")


def default_output(command: str, arguments: list[Argument]) -> str:
    """A pseudo-CT's name says what its model was trained on, as it does outside a job."""
    if command != "pseudo-ct":
        return DEFAULT_OUTPUTS[command]
    model = next((Path(str(each.value)) for each in arguments if each.flag == "--model"), None)
    return DEFAULT_OUTPUTS[command].format(model=describe_model(model).output_name("us"))


def own_settings(command: str, settings: Mapping[str, Value], folder: Path, case: str) -> Settings:
    """What a job adds to a step's settings."""
    added: Settings = {}
    if command == "lesion" and settings.get("ct", False) is not False:
        added["ctoutput"] = folder / "ct.nii.gz"
    if command == "register":
        added["json"] = True
    if command == "prepare" and _is_made(settings.get("transform")):
        added |= dict.fromkeys(map(column_key, _OF_THE_FIT), False)
    if command == "prepare" and _is_made(settings.get("ct")) and "patient" not in settings:
        added["patient"] = case  # the default follows the CT's path, which here changes from run to run
    return added


def _is_made(value: Value) -> bool:
    """By an earlier step."""
    return isinstance(value, Path) and not value.is_absolute()


def handed_on(command: str, arguments: Sequence[Argument]) -> dict[str, Settings]:
    """The settings that a step changes for later ones. They run once for each entry, in a sub-folder of its name."""
    given = {argument.flag: argument.value for argument in arguments}
    output = Path(str(given["--output"]))
    match command:
        case "lesion":
            return {"": {"labels": output, "ct": given.get("--ct-output", False), **_OF_THE_OLD_LABELS}}
        case "breathe":
            count = int(str(given.get("--states", DEFAULT_STATES)))
            return {
                f"state-{number}": {
                    "labels": output / f"labels_{number}.seg.nrrd",
                    "ct": "--ct" in given and output / f"ct_{number}.nii.gz",
                    **_OF_THE_OLD_LABELS,
                }
                for number in range(count)
            }
        case "sweep":
            return {"": {"us": output}}
        case "register":
            return {"": {"transform": output}}
        case "prepare":
            mask = output / ("us_mask.nrrd" if "--us-mask" in given else "fov.nrrd")
            return {"": {"us": output / "us.nrrd", "mask": mask}}
    return {"": {}}
