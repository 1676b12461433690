"""What a run takes from a trained model: its weights, and the list of the images that it saw."""

from pathlib import Path
from typing import NamedTuple

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from torch import nn

from steglight.atomic import replacing
from steglight.data.cache import cache_folder
from steglight.data.modules import ImageData
from steglight.errors import BadData
from steglight.nets.modelfile import FILE_NAME, SHIPPED, ModelFile, locate, shipped
from steglight.nets.network import tensors_of
from steglight.runs import console, folder
from steglight.runs.stored import escaped, own_targets
from steglight.training.callbacks import BEST_CHECKPOINT, CHECKPOINT, SafeCheckpoints

# The list of training images lies beside the model file, not in it: a model may be shared, and the
# list would tell anyone who has a copy of an image that it was used.
LIST_SUFFIX = ".trained_on.txt"


def start_from(learner: nn.Module, path: Path) -> None:
    """Load a model's weights, with a new optimiser and schedule to follow."""
    file, network = locate(path), learner.get_submodule("network")
    if getattr(network, "stores_weights", True):
        weights = {f"network.{name}": w for name, w in tensors_of(ModelFile.read(file)).items()}
    else:
        saved = [file.with_name(name) for name in (BEST_CHECKPOINT, CHECKPOINT)]
        saved = [checkpoint for checkpoint in saved if checkpoint.exists()]
        if file.name != FILE_NAME or not saved:
            raise BadData(
                f"{file} is in fixed point, so init needs its run's folder, with {CHECKPOINT}"
            )
        weights = SafeCheckpoints().load_checkpoint(saved[0])["state_dict"]
    own = learner.state_dict()
    fitting = {key: w for key, w in weights.items() if key in own and w.shape == own[key].shape}
    # The network must fit whole. Another part, such as a discriminator, may start afresh.
    if any(key.startswith("network.") for key in (own.keys() | weights.keys()) - fitting.keys()):
        raise BadData(f"the weights in {path} do not fit this run's {type(network).__name__}")
    learner.load_state_dict(fitting, strict=False)


class Seen(NamedTuple):
    """What the model of `ckpt` or `init` trained on. Both are None if that is not known."""

    digests: set[str] | None
    test_images: list[str] | None


def check_test_images(config: DictConfig, data: ImageData, home: Path) -> Seen:
    """Refuse to test a model on what it has learnt from, unless the config allows it."""
    # A method such as `transport_shipped` brings its model along.
    built_in = "network" not in config and config.get("shipped") in SHIPPED
    if not (model := config.ckpt or config.init or (built_in and shipped(config.shipped))):
        return Seen(set(), [])
    # Once a run has begun it has its own list, and the model that it started from may be gone.
    begun = (home / CHECKPOINT).exists()
    digests = _listed(home / FILE_NAME) if begun else training_images(Path(model))
    if digests is None:
        console.say(f"What {model} trained on is not known, so the test images may be among it.")
        return Seen(None, None)
    entries = [entry for split in data.splits.values() for entry in split.test.entries]
    names = list(
        {entry.digest: entry.name for entry in entries if entry.digest in digests}.values()
    )
    overlap = f"the model in {model} trained on {len(names):,} of the test images"
    if names and not config.allow_training_images:
        raise BadData(
            f"{overlap}, such as {names[0]}. Test on others, or give allow_training_images=true"
        )
    if names:
        console.say(f"Warning: {overlap}, so its figures are too good.")
    return Seen(digests, names)


def write_training_images(home: Path, data: ImageData, earlier: set[str] | None) -> None:
    """A list that lacked the earlier model's images would pass for complete, so none is written."""
    if earlier is not None:
        digests = earlier.union(*(split.train.digests for split in data.splits.values()))
        with replacing((home / FILE_NAME).with_suffix(LIST_SUFFIX)) as draft:
            draft.write_text("".join(f"{digest}\n" for digest in sorted(digests)))


def training_images(path: Path) -> set[str] | None:
    """The pixel digests of the images that a model trained on, or None if they are not known."""
    file = locate(path)
    if (digests := _listed(file)) is not None:
        return digests
    if file.name == FILE_NAME and file.with_name(folder.RECORD).exists():
        return _training_images_of_format_1(file.parent)
    return None


def _listed(model: Path) -> set[str] | None:
    file = model.with_suffix(LIST_SUFFIX)
    return set(file.read_text(errors="replace").split()) if file.exists() else None


def _training_images_of_format_1(home: Path) -> set[str] | None:
    """0.1.0 kept no list, so the split is made again, where its images are still in place."""
    digests: set[str] = set()
    try:
        record = folder.read_record(home)
        config = escaped(OmegaConf.to_container(OmegaConf.load(home / folder.CONFIG)))
        if config.get("init"):
            return None
        for role, key in (("covers", "data"), ("secrets", "secrets")):
            if not (node := config.get(key)):
                continue
            ours = node["_target_"] in own_targets() and str(node).count("_target_") == 1
            fetches = "url" in node and not node["root"] and not (node["train"] and node["test"])
            if not ours or (fetches and not (cache_folder("sets") / node["name"]).exists()):
                return None
            split = instantiate(node, _convert_="all").split("L", "L")
            if split.describe()["digest"] != record["images"][role]["digest"]:
                return None
            digests |= set(split.train.digests)
    except Exception:  # Whatever is wrong with the old folder, the answer is "not known".
        return None
    return digests
