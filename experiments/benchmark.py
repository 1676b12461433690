"""Time steglight through each of its interfaces, as ratios to baselines from the same run.

    python experiments/benchmark.py [NAME ...]

The inputs are made from two of scikit-image's JPEG photographs, on which nothing was trained or
tuned; `commands` has its own (commands_speed.py).
Run it on an idle machine. `tuning` and `lightning` use a GPU if there is one.
"""

import contextlib
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import commands_speed
import numpy as np
import PIL.Image
import torch
import training_speed as speed
from hydra.utils import instantiate
from plain_tdhn import as_plain
from skimage import data
from training_speed import ON_GPU, config_of, photograph

import steglight
from steglight import cli
from steglight.methods.alis.generators import UNet
from steglight.methods.discrimination import LocalVariance
from steglight.methods.rs import RS
from steglight.models import restore
from steglight.nets.network import export
from steglight.training.trainer import quieten

BENCHMARKS = {}
ON_GPU_STEPS = {"alis_beta3 paper": 150, "tdhn paper": 100}
QUIET = ["wandb.mode=disabled", "trainer.enable_progress_bar=false"]


def benchmark(function):
    BENCHMARKS[function.__name__] = function
    return function


def seconds(work, repeats=5):
    """The best of several runs. With more than one, the first also warms up."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def show(name, value, goal=""):
    print(f"{name:<76}{value:>9.3f}   {goal}", flush=True)


@cache
def unet_pass(side):
    """The yardstick: one eager float32 forward pass of the ALIS paper's U-Net."""
    network, image = UNet(3, 64, 0.5).eval(), torch.tensor(photograph(side, side, "L"))[None, None]
    with torch.no_grad():
        elapsed = seconds(lambda: network(image))
    show(f"U-Net pass at {side}², seconds", elapsed)
    return elapsed


def command(*arguments):
    """The program without its start-up."""
    sys.argv = ["steglight", *map(str, arguments)]
    errors = io.StringIO()
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(errors):
            cli.main()
    except SystemExit as stop:
        if stop.code:  # A command that fails would be timed as a fast one.
            raise RuntimeError(f"{sys.argv} failed: {errors.getvalue()}") from None


def in_new_process(code):
    """Seconds and peak GiB. Linux's VmHWM, unlike ru_maxrss, is not inherited from the parent."""
    peak = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    script = f"import atexit, sys\natexit.register(lambda: print({peak}, file=sys.stderr))\n{code}"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 2**20


def program(*arguments):
    return in_new_process(
        f"sys.argv[1:] = {list(arguments)}\nfrom steglight.cli import main\nmain()"
    )


@benchmark
def transport():
    cover, payload = photograph(512, 512, "L"), bytes(1250)
    stego, yardstick = steglight.embed(cover, payload, passphrase=None), unet_pass(512)
    embed = seconds(lambda: steglight.embed(cover, payload, passphrase=None))
    show("embed, 10,000 bits at 512², to the U-Net", embed / yardstick, "≤ 1")
    extract = seconds(lambda: steglight.extract(stego, passphrase=None))
    show("extract, to the U-Net", extract / yardstick, "≤ 0.5")
    small, large = (
        seconds(lambda: steglight.embed(image, bytes(image.size // 200), passphrase=None), 2)  # noqa: B023
        for image in (cover, photograph(1619, 1619, "L"))
    )
    show("embed at 0.04 bpp, ten times the pixels", large / small, "≤ 11")


@benchmark
def files():
    PIL.Image.fromarray(photograph(256, 256)).save("small.png")
    PIL.Image.fromarray(photograph(4000, 6000)).save("large.png", compress_level=1)
    options = ["-m", "x" * 100, "-o", "marked.png", "--public", "--force"]
    command("embed", "small.png", *options)
    show("--help, seconds", program("--help")[0])
    show("embed command at 256² with start-up, seconds", program("embed", "small.png", *options)[0])
    copying = seconds(lambda: PIL.Image.open("large.png").save("copy.png"), 1)
    embedding = seconds(lambda: command("embed", "large.png", *options), 1)
    show("embed command, 24 MP PNG, to Pillow reading and writing it", embedding / copying, "≤ 2")
    restoring = seconds(
        lambda: command("extract", "marked.png", "-o", "out", "--restore", "back.png"), 1
    )
    show("extract command with --restore, to the same", restoring / copying)
    show("embed command, 24 MP PNG, peak GiB", program("embed", "large.png", *options)[1], "< 1.5")


@benchmark
def commands():
    if "STEGLIGHT_TEST_DATA" in os.environ:
        commands_speed.measure()
    else:
        print("commands: left out, since STEGLIGHT_TEST_DATA is not set")


def cpu_seconds(work):
    """The least of three runs, with those of the programs that it starts."""
    times = []
    for _ in range(3):
        start = sum(os.times()[2:4]) + time.process_time()
        work()
        times.append(sum(os.times()[2:4]) + time.process_time() - start)
    return min(times)


@benchmark
def jpeg():
    """In CPU time. steghide cannot restore the original."""
    payload, options = bytes(100), ["-f", "payload", "-o", "marked.jpg", "--public", "--force"]
    Path("payload").write_bytes(payload)

    def measure(name, height, width, **coding):
        PIL.Image.fromarray(photograph(height, width)).save("photo.jpg", **coding)
        cover = Path("photo.jpg").read_bytes()
        pillow = cpu_seconds(
            lambda: PIL.Image.open("photo.jpg").save(io.BytesIO(), "JPEG", **coding)
        )
        embed = cpu_seconds(lambda: steglight.embed(cover, payload, passphrase=None))
        whole = cpu_seconds(
            lambda: (Path("marked.jpg").unlink(True), command("embed", "photo.jpg", *options))
        )
        stego = Path("marked.jpg").read_bytes()
        extract = cpu_seconds(lambda: steglight.extract(stego, passphrase=None))
        show(f"{name}, {len(cover) / 1e6:.1f} MB: Pillow reading and writing it, seconds", pillow)
        show("  embed, to Pillow", embed / pillow, "≤ 4 at 12 MP")
        show("  embed command, to Pillow", whole / pillow, "≤ 4 at 12 MP")
        show("  extract, to Pillow", extract / pillow)
        return whole

    measure("12 MP, progressive", 3000, 4000, quality=92, progressive=True)
    measure("12 MP, 4:4:4 at quality 98", 3000, 4000, quality=98, subsampling=0)
    small = measure("1.2 MP", 949, 1265, quality=92)
    large = measure("12 MP", 3000, 4000, quality=92)
    show("ten times the pixels", large / small, "≤ 11")
    Path("marked.jpg").unlink()
    started = cpu_seconds(
        lambda: (Path("marked.jpg").unlink(True), program("embed", "photo.jpg", *options))
    )
    show("embed command with start-up, 12 MP, seconds", started)
    show("  peak GiB", program("embed", "photo.jpg", *options)[1], "< 1")
    if shutil.which("steghide"):
        hiding = [
            "steghide",
            "embed",
            "-cf",
            "photo.jpg",
            "-ef",
            "payload",
            "-sf",
            "hidden.jpg",
            "-p",
            "key",
            "-f",
            "-q",
        ]
        steghide = cpu_seconds(lambda: subprocess.run(hiding, check=True))
        show("steghide, seconds", steghide)
        show("  embed command to steghide, without start-up", large / steghide)
        show("  and with it", started / steghide)


@benchmark
def codec():
    def round_trip(cover, secret):
        steglight.reveal(steglight.hide(cover, secret, passphrase=None, psnr=48), passphrase=None)

    def pair(height, width):
        return photograph(height, width), photograph(height, width, source=data.hubble_deep_field)

    small = pair(256, 256)
    show(
        "hide and reveal at 256², to the U-Net",
        seconds(lambda: round_trip(*small)) / unet_pass(256),
        "< 1",
    )
    costs = []
    for height, width in ((1265, 1897), (4000, 6000)):
        np.save("pair.npy", pair(height, width))
        costs.append(
            in_new_process(
                "import numpy, steglight as s\n"
                "stego = s.hide(*numpy.load('pair.npy'), passphrase=None, psnr=48)\n"
                "s.reveal(stego, passphrase=None)"
            )
        )
    show("hide and reveal at 24 MP, seconds", costs[1][0])
    show("  to a tenth of the pixels", costs[1][0] / costs[0][0], "about 10")
    show("  peak GiB", costs[1][1])


@benchmark
def alis():
    cover = photograph(256, 256, "L")
    batch = torch.tensor(cover)[None, None]
    for name, goal in (("unet", "≤ 5"), ("compact", "≤ 2.5")):
        network = instantiate(config_of(f"generator={name}").network, _convert_="all").eval()
        model = export(network, batch)
        exact = restore(model)
        with torch.no_grad():
            ratio = seconds(lambda: exact.logits(cover)) / seconds(lambda: network(batch))  # noqa: B023
        show(f"exact inference, {name}, to float32", ratio, goal)
    method = RS(LocalVariance(), plane=3)
    payload = bytes(method.capacity(cover))
    elapsed = seconds(lambda: method.extract(method.embed(cover, payload)))
    show("RS embed and extract at 256², to the U-Net", elapsed / unet_pass(256), "< 0.1")

    model.write(Path("model.safetensors"))
    np.save("large.npy", photograph(4000, 4000, "L"))
    _, peak = in_new_process(
        "import numpy, steglight\nsteglight.capacity(numpy.load('large.npy'), model='.')"
    )
    show("ALIS on 16 MP, peak GiB", peak, "< 2")


@benchmark
def tuning():
    network = instantiate(config_of("experiment=tdhn").network)
    plain, images = as_plain(network), torch.rand(2, 1, 3, 40, 40)
    torch.testing.assert_close(
        plain.reveal(plain.hide(*images)), network.reveal(network.hide(*images))
    )
    # SOAP treats each layer as a whole, so only Adam takes the same step in both forms.
    on_cpu = {"tdhn quick": 100, "tdhn paper": 2}
    for name, steps in (ON_GPU_STEPS if ON_GPU else on_cpu).items():
        overrides = [*overrides_of(name), "optimizer=adam"]
        slow, fast = (isolated(form, overrides, steps) for form in (speed.plain, speed.tuned))
        show(f"{name}: a training step, milliseconds", fast * 1000)
        show("  speed to its plain form", slow / fast, "≥ 2")


@benchmark
def lightning():
    on_cpu = {
        "alis_beta3 quick": 200,
        "tdhn quick": 200,
        "baluja quick": 200,
        "transport quick": 750,
    }
    for name, steps in (ON_GPU_STEPS if ON_GPU else on_cpu).items():
        bare, fitted = (
            isolated(form, overrides_of(name), steps) for form in (speed.bare, speed.tuned)
        )
        show(f"{name} through Lightning, speed to a bare loop", bare / fitted, "≥ 0.9")


def overrides_of(name):
    experiment, recipe = name.split()
    return [f"experiment={experiment}", f"recipe={recipe}"]


def isolated(function, *arguments):
    """In a process of its own, since some tuning lasts as long as the process."""
    with ProcessPoolExecutor(1, get_context("spawn"), quieten) as process:
        return process.submit(function, *arguments).result()


@benchmark
def scaling():
    whole, costs = photograph(1200, 1200, "L"), []
    for count in (2_000, 20_000):
        Path(f"{count}").mkdir()
        for index in range(count):
            y, x = (7 * part for part in divmod(index, 160))
            PIL.Image.fromarray(whole[y : y + 48, x : x + 48]).save(f"{count}/{index}.png")
        images = ["data=folder", f"data.test={count}", "data.size=null"]
        cost = program("experiment=locvar_beta3", *images, f"hydra.run.dir=run{count}", *QUIET)
        costs.append([*cost, Path(f"run{count}/report.html").stat().st_size])
    for name, ratio in zip(
        ("time", "peak memory", "report size"), np.divide(*costs[::-1]), strict=True
    ):
        show(f"a run on 20,000 images, {name} to 2,000", ratio, "≤ 11" * (name == "time"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        quieten()
        os.environ["STEGLIGHT_CACHE"] = scratch
        print(f"{os.cpu_count()} cores, torch {torch.__version__}")
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name]()
