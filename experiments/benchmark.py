"""Time steglight through each of its interfaces, as ratios to baselines from the same run.

    python experiments/benchmark.py [NAME ...]

The inputs are made from two of scikit-image's JPEG photographs, on which nothing was trained or
tuned. Run it on an idle machine.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
import torch
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate
from plain_tdhn import as_plain
from pytorch_lightning import Trainer
from skimage import data

import steglight
from steglight import cli
from steglight.methods.discrimination import LocalVariance
from steglight.methods.rs import RS
from steglight.nets.export import export, restore
from steglight.nets.generators import UNet
from steglight.training import CONF, job
from steglight.training.trainer import quieten

BENCHMARKS = {}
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


def photograph(height, width, mode="RGB", source=data.rocket):
    """Reduced enough to lose its JPEG blocks, mirrored out to size, and given sensor noise."""
    image = np.asarray(PIL.Image.fromarray(source()).convert(mode).reduce(2))
    margins = [(0, height), (0, width), (0, 0)][: image.ndim]
    image = np.pad(image, margins, mode="symmetric")[:height, :width]
    noise = np.random.default_rng(0).integers(0, 4, image.shape, np.uint8)
    return image.clip(0, 252) + noise


def config_of(*overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("config", list(overrides))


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
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        cli.main()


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
            ratio = seconds(lambda: exact.predict(cover)) / seconds(lambda: network(batch))  # noqa: B023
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


def step_seconds(network, images, optimizer):
    def step():
        optimizer.zero_grad()
        stego = network.hide(*images)
        errors = stego - images[0], network.reveal(stego) - images[1]
        sum(error.square().mean() for error in errors).backward()
        optimizer.step()

    return seconds(step, 8 if images[0].shape[2] < 100 else 2)


@benchmark
def tdhn():
    for recipe, side in (("quick", 40), ("paper", 96)):
        merged = instantiate(config_of("experiment=tdhn", f"recipe={recipe}").network)
        plain = as_plain(merged)
        images = torch.rand(2, 4, 3, side, side)
        torch.testing.assert_close(
            plain.reveal(plain.hide(*images)), merged.reveal(merged.hide(*images))
        )
        merged.to(memory_format=torch.channels_last)
        slow = step_seconds(plain, images, torch.optim.Adam(plain.parameters()))
        fast = step_seconds(merged, images, torch.optim.Adam(merged.parameters(), fused=True))
        show(
            f"TDHN's training step, {recipe} network at {side}², speed to its plain form",
            slow / fast,
            "≥ 2",
        )


def learner_and_data(name, steps):
    config = config_of(f"experiment={name}", f"datamodule.steps={steps}")
    return job.make_module(config), job.make_data(config)


@benchmark
def lightning():
    for name, steps in (("alis_beta3", 80), ("tdhn", 80), ("baluja", 80), ("transport", 900)):
        module, source = learner_and_data(name, steps)
        batches = [source.batch(0, step, slice(None)) for step in range(steps)]
        # The same step, with nothing of Lightning's under it.
        optimizers = module.configure_optimizers()
        module.optimizers = lambda found=optimizers: found if len(found) > 1 else found[0]
        module.manual_backward = torch.Tensor.backward
        module.toggled_optimizer = lambda _, rival=optimizers[-1]: frozen(rival)
        bare = seconds(lambda: [module.training_step(batch) for batch in batches], 1)  # noqa: B023

        module, source = learner_and_data(name, steps)
        trainer = Trainer(accelerator="cpu", max_epochs=1, limit_val_batches=0, barebones=True)
        fitted = seconds(lambda: trainer.fit(module, datamodule=source), 1)  # noqa: B023
        show(f"{name} through Lightning, speed to a bare loop", bare / fitted, "≥ 0.9")


@contextlib.contextmanager
def frozen(optimizer):
    weights = optimizer.param_groups[0]["params"]
    for weight in weights:
        weight.requires_grad_(False)
    yield
    for weight in weights:
        weight.requires_grad_(True)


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
