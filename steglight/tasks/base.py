"""What all tasks share: the round trip of send, channel, receive and score."""

import math
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from steglight.arrays import Image
from steglight.errors import BadSetting, NoRoom, SteglightError
from steglight.evaluation import results
from steglight.evaluation.channels import Channel
from steglight.evaluation.exhibits import Exhibit
from steglight.evaluation.groups import Group
from steglight.evaluation.metrics import STEGO_METRICS, Metric, check_name, means
from steglight.evaluation.results import BASELINE
from steglight.methods import Findings

if TYPE_CHECKING:
    from steglight.tasks.study import Study

# What a round trip has in hand, under the names by which metrics ask for it.
type Values = dict[str, Any]

FITS = Metric("fits", "Fits", 3, "max")
REFUSED = Metric("refused", "Refused", 3)  # Worse than success, and better than a wrong answer.


@dataclass
class Case:
    """What one round trip starts from: uint8 images, (height, width) or (height, width, 3)."""

    index: int
    name: str
    cover: Image
    secret: Image | None = None
    payload: bytes = b""  # The task's `payload_for` fills it in.


@dataclass
class Trip(Findings):
    """What one round trip gave. Without room, there is no stego and there are no times."""

    stego: Any = None
    send_seconds: float = math.nan
    receive_seconds: float = math.nan


@dataclass(frozen=True)
class TradeOff:
    """A plot of the metric `y` against the metric `x`. `name` is the stem of its file."""

    name: str
    title: str
    x: str
    y: str


@dataclass
class Baseline:
    """A method that learns nothing, tested on the same images as a run's own.

    `family` is the name that its other settings share, as `locvar` for `locvar_beta3`.
    """

    name: str
    method: Callable[[], Any]
    family: str | None = None
    sides: tuple[Any, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.sides = self.method(), self.method()


class Task:
    """A subclass gives `name`, `title`, `metrics`, `send` and `receive`. The rest is optional.

    Sender and receiver are separate objects, and only a copy of the saved stego passes between
    them. An instance runs round trips. A report has no instance, and uses the class alone.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    # A protocol class with what the task's methods must offer.
    contract: ClassVar[type] = object
    metrics: ClassVar[Sequence[Metric]] = STEGO_METRICS
    # The metrics for a progress bar, and for comparing methods image by image.
    headline: ClassVar[Sequence[str]] = ("psnr",)
    # The metrics to plot after each epoch, and against a channel's strength.
    curves: ClassVar[Sequence[str]] = ("psnr", "ssim")
    robustness: ClassVar[Sequence[str]] = ()
    trade_offs: ClassVar[Sequence[TradeOff]] = ()
    # The settings that move a method along one curve of a trade-off.
    along: ClassVar[tuple[str, ...]] = ()
    picture_titles: ClassVar[Mapping[str, str]] = {"cover": "Cover", "stego": "Stego"}
    # Figures from papers, by method, row and metric, with a sentence on where they are from.
    published: ClassVar[Mapping[str, Mapping[str, Mapping[str, float]]]] = {}
    published_note: ClassVar[str] = ""

    suffix: ClassVar[str] = ".png"
    # These metrics are 0, rather than missing, after a refusal or where nothing was carried.
    zero_if_refused: ClassVar[Sequence[str]] = ()
    zero_without_room: ClassVar[Sequence[str]] = ()
    # A metric that must be 1 without a channel. Where it is not, the run fails, and the image
    # counts as having carried nothing.
    promise: ClassVar[str | None] = None

    def __init__(
        self,
        seed: int = 0,
        metrics: Iterable[Metric] = (),
        channels: Iterable[Channel] = (),
        baseline: Baseline | None = None,
    ) -> None:
        self.seed = seed
        self.channels = list(channels)
        self.baseline = baseline
        verbs = [verb for verb in vars(self.contract) if not verb.startswith("_")]
        if baseline and not all(hasattr(baseline.sides[0], verb) for verb in verbs):
            raise BadSetting(
                f"the baseline {baseline.name} is not a method of the task {self.name}"
            )
        self.declared: dict[str, Metric] = {}
        for metric in (*self.metrics, FITS, REFUSED, *metrics):
            check_name("metric", metric.name)
            if self.declared.setdefault(metric.name, metric) is not metric:
                raise BadSetting(f"the task {self.name} already has a metric {metric.name}")

    def payload_for(self, sender: Any, case: Case, cover: Image) -> bytes:
        """The bytes to send, if any. `cover` is in pixels. May raise `NoRoom`."""
        return b""

    def send(self, sender: Any, case: Case) -> Values:
        """The `stego` as it is saved, and whatever else the metrics need. May raise `NoRoom`."""
        raise NotImplementedError

    def receive(self, receiver: Any, stego: Any) -> Values:
        """What came out. A `SteglightError` is the receiver's refusal."""
        raise NotImplementedError

    def saved(self, pixels: Image) -> Any:
        """What the method is handed for an image. A task on files encodes it here."""
        return pixels

    def pixels(self, saved: Any) -> Image:
        """The inverse of `saved`."""
        return np.asarray(saved)

    def pictures(self, values: Values) -> dict[str, Image]:
        return {name: values[name] for name in self.picture_titles if name in values}

    def score(self, values: Values, metrics: Iterable[Metric]) -> dict[str, float]:
        return {
            metric.name: metric.measure(values)
            if values.keys() >= set(metric.arguments)
            else (0.0 if metric.name in self.zero_if_refused else math.nan)
            for metric in metrics
        }

    def random(self, case: Case, *purpose: str) -> np.random.Generator:
        """It depends on the seed and the image's name, so not on the order or the process."""
        keys = (zlib.crc32(ascii(text).encode()) for text in (case.name, *purpose))
        return np.random.default_rng((self.seed, *keys))

    def round_trip(self, sender: Any, receiver: Any, case: Case, validating: bool = False) -> Trip:
        """Validation leaves out the baseline, the channels and the slow metrics."""
        trip = self._round_trip(sender, receiver, case, validating)
        if self.baseline and not validating:
            figures = self._round_trip(*self.baseline.sides, case, validating).metrics
            trip.metrics |= {BASELINE + name: value for name, value in figures.items()}
        return trip

    def _round_trip(self, sender: Any, receiver: Any, case: Case, validating: bool) -> Trip:
        metrics = [
            metric
            for metric in self.declared.values()
            if metric.function and not (validating and metric.test_only)
        ]
        nothing_carried = {
            metric.name: 0.0 if metric.name in self.zero_without_room else math.nan
            for metric in metrics
        }
        file = self.saved(case.cover)
        sent = {"cover": self.pixels(file), "cover_file": file}
        sent |= {} if case.secret is None else {"secret": case.secret}
        # The sender gets copies, so that one which works in place cannot alter the originals.
        given = Case(case.index, case.name, _copy(file), _copy(case.secret))
        # A sender may remember its work on a cover, so the clock starts before it first sees one.
        started, fits = time.perf_counter(), True
        try:
            sent["payload"] = given.payload = self.payload_for(sender, given, sent["cover"])
            sent |= self.send(sender, given)
        except NoRoom:
            fits = False
        send_seconds = time.perf_counter() - started
        found = sender.inspect(_copy(file)) if hasattr(sender, "inspect") else Findings()
        if not fits:
            figures = nothing_carried | {"fits": 0.0, "refused": math.nan} | found.metrics
            return Trip(figures, self.pictures(sent) | found.pictures)
        stego = sent["stego"]
        check_like(stego, file)
        sent |= {"stego": self.pixels(stego), "stego_file": stego}

        started = time.perf_counter()
        received = self._received(receiver, stego, SteglightError)
        receive_seconds = time.perf_counter() - started
        values = sent | (received or {})
        if received is not None:
            _check_arguments(metrics, values)
        figures = self.score(values, metrics)
        if self.promise and figures[self.promise] != 1:
            figures |= {name: nothing_carried[name] for name in self._of_sender(metrics, sent)}
        figures |= {"fits": 1.0, "refused": float(received is None)} | found.metrics
        for channel in () if validating else self.channels:
            again = self._through(channel, receiver, case, sent, metrics)
            figures |= {f"{name}@{channel.name}": value for name, value in again.items()}
        pictures = self.pictures(values) | found.pictures
        return Trip(figures, pictures, stego, send_seconds, receive_seconds)

    @staticmethod
    def _of_sender(metrics: list[Metric], sent: Values) -> list[str]:
        """The metrics that need nothing from the receiver."""
        return [metric.name for metric in metrics if sent.keys() >= set(metric.arguments)]

    def _received(self, receiver: Any, stego: Any, refusal: type[Exception]) -> Values | None:
        try:
            return self.receive(receiver, _copy(stego))
        except refusal:
            return None

    def _through(
        self, channel: Channel, receiver: Any, case: Case, sent: Values, metrics: list[Metric]
    ) -> dict[str, float]:
        """The metrics that a channel can change, with the stego as it arrives."""
        arrived = channel(sent["stego"], self.random(case, channel.name))
        unchanged = np.array_equal(arrived, sent["stego"])
        file = sent["stego_file"] if unchanged else self.saved(arrived)
        # A fragile method may fail in any way on pixels that it never wrote.
        received = self._received(receiver, file, Exception)
        values = {
            name: value for name, value in sent.items() if name not in ("stego", "stego_file")
        }
        fixed = self._of_sender(metrics, values)
        values |= {"stego_file": file} | (received or {})
        if arrived.shape == sent["stego"].shape:
            values["stego"] = self.pixels(file)
        figures = self.score(values, (metric for metric in metrics if metric.name not in fixed))
        return figures | {"refused": float(received is None)}

    def summarise(self, rows: pd.DataFrame) -> dict[str, Any]:
        """The task's part of results.json, from a row for each test image."""
        theirs = rows.columns.str.startswith(BASELINE)
        baseline = self.baseline and {
            "experiment": self.baseline.name,
            "method": self.baseline.family or self.baseline.name,
            **_figures(rows.loc[:, theirs].rename(columns=lambda name: name[len(BASELINE) :])),
        }
        failed = list(rows["image"][rows[self.promise] < 1]) if self.promise else []
        failure = (
            f"the round trip failed on {len(failed):,} of {len(rows):,} images, the first of them "
            f"{failed[0]}: per_image.csv has {self.promise} = 0 for each"
            if failed
            else None
        )
        return {
            "format": results.VERSION,
            "task": self.name,
            "images": len(rows),
            **_figures(rows.loc[:, ~theirs]),
            "baseline": baseline,
            "failure": failure,
            "description": self._description(),
        }

    def _description(self) -> dict[str, Any]:
        """All that a report needs to show this task without its code."""
        return {name: getattr(self, name) for name in DESCRIBED} | {
            "metrics": {
                name: {"title": each.title, "digits": each.digits, "direction": each.direction}
                for name, each in self.declared.items()
            },
            "trade_offs": [asdict(trade_off) for trade_off in self.trade_offs],
            "channels": [channel.name for channel in self.channels],
            "has_exhibits": self.has_exhibits(),
        }

    @staticmethod
    def described(name: str, description: Mapping[str, Any]) -> type[Task]:
        """Stands in, in a report, for a task whose code is not at hand."""
        attributes = {key: description[key] for key in DESCRIBED if key in description}
        trade_offs = [TradeOff(**each) for each in description.get("trade_offs", [])]
        defaults = {"name": name, "title": name, "metrics": (), "trade_offs": trade_offs}
        return type("Described", (Task,), defaults | attributes)

    @classmethod
    def condition(cls, settings: Mapping[str, Any]) -> str:
        """What, besides the images, two rows must share to be compared: the task's arguments."""
        return ", ".join(
            f"{key.removeprefix('task.')}={value}"
            for key, value in settings.items()
            if key.startswith("task.") and key != "task._target_"
        )

    @classmethod
    def counts_without_room(cls, metric: str, settings: Mapping[str, Any]) -> bool:
        """Whether the 0 of a metric in `zero_without_room` is a measurement, to be compared."""
        return False

    @classmethod
    def is_ranked(cls, metric: str, settings: Mapping[str, Any]) -> bool:
        """Whether, under these settings, the better figure means the better method."""
        return True

    @classmethod
    def exhibits(cls, study: Study) -> Iterator[Exhibit]:
        """Tables and plots of the task's own, besides those that every task gets."""
        yield from ()

    @classmethod
    def has_exhibits(cls) -> bool:
        return cls.exhibits.__code__ is not Task.exhibits.__code__

    @classmethod
    def conclusion(cls, study: Study, ours: Group, baseline: Group) -> str:
        """One sentence on a method beside its baseline."""
        pairs = [(study.value(ours, name), study.value(baseline, name)) for name in cls.headline]
        figures = "; ".join(
            f"{first.metric.title} {first} against {second}"
            for first, second in pairs
            if first.exists or second.exists
        )
        return f"{ours.label} against {baseline.label}, on the same images: {figures}."


# The attributes of a task that its results hold as they are.
DESCRIBED = (
    "title", "headline", "curves", "robustness", "along", "picture_titles", "zero_without_room",
    "promise",
)  # fmt: skip


def check_like(made: Any, like: Any) -> None:
    """Refuses what a file could not hold, such as an unrounded stego."""
    if not isinstance(like, np.ndarray):
        if not isinstance(made, type(like)):
            raise TypeError(f"the method must return {type(like).__name__}")
    elif not isinstance(made, np.ndarray) or (made.dtype, made.shape) != (like.dtype, like.shape):
        raise TypeError(f"the method must return a {like.dtype} array of shape {like.shape}")


def _copy(saved: Any) -> Any:
    return saved.copy() if isinstance(saved, np.ndarray) else saved


def _check_arguments(metrics: list[Metric], values: Values) -> None:
    for metric in metrics:
        if unknown := [name for name in metric.arguments if name not in values]:
            raise BadSetting(
                f"the metric {metric.name} asks for {unknown[0]}, and a round trip has only "
                + ", ".join(values)
            )


def _figures(rows: pd.DataFrame) -> dict[str, Any]:
    return {"images_without_room": int((rows["fits"] == 0).sum()), "metrics": means(rows)}
