"""Time `stamp` and `read-stamp` in CPU seconds on one thread, beside RivaGAN in the same run.

    OMP_NUM_THREADS=1 python experiments/stamp_speed.py DATA PEER

DATA has the folders kodak and clic. PEER is a folder with RivaGAN, apart from the project:

    pip install --target PEER --no-deps invisible-watermark onnxruntime opencv-python-headless \
        PyWavelets
"""

import contextlib
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
from commands_speed import NEWER, run

import steglight
from steglight import stamp_files
from steglight.errors import NoPayload
from steglight.evaluation.channels import Channel
from steglight.methods.stamp import Stamp

MESSAGE = bytes(range(16))


def once(work, item):
    start = time.process_time()
    with contextlib.suppress(NoPayload):
        work(item)
    return time.process_time() - start


def seconds(work, items):
    return np.median([once(work, item) for item in items])


def rivagan(peer):
    sys.path.append(str(peer))
    import onnxruntime
    from imwatermark import WatermarkDecoder, WatermarkEncoder

    # Its threads would spin, which counts as CPU time.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession = partial(onnxruntime.InferenceSession, sess_options=options)
    WatermarkEncoder.loadModel()
    encoder = WatermarkEncoder()
    encoder.set_watermark("bytes", MESSAGE[:4])
    decoder = WatermarkDecoder("bytes", 32)
    return partial(encoder.encode, method="rivaGan"), partial(decoder.decode, method="rivaGan")


def arrays(paths, peer):
    covers = [np.asarray(PIL.Image.open(path)) for path in paths]
    stamp = partial(steglight.stamp, payload=MESSAGE, passphrase=None)
    read = partial(steglight.read_stamp, passphrase=None)
    stegos = [stamp(cover) for cover in covers]
    posted = [Channel("posted")(stego, np.random.default_rng(1)) for stego in stegos]
    turned = [Channel("rotate7")(stego, np.random.default_rng(1)) for stego in stegos]
    encode, decode = rivagan(peer)
    for name, work, images, theirs in (
        ("stamp", stamp, covers, encode),
        ("read", read, stegos, decode),
        ("read, posted", read, posted, None),
        ("read, rotated", read, turned, None),
        ("finding nothing", read, covers, None),
    ):
        if theirs:  # In turns, so that both meet the same load.
            times = [(once(work, image), once(theirs, image)) for image in images]
            ours, yardstick = np.median(times, axis=0)
        else:
            ours = seconds(work, images)
        print(f"{name}: {ours:.3f} s, {ours / yardstick:.2f} of RivaGAN's {yardstick:.2f} s")


def command(*arguments):
    cost = run(NEWER, *arguments, "--public")
    print(f"steglight {' '.join(arguments)}: {cost.cpu:.1f} s, {cost.gib:.2f} GiB", flush=True)


def commands(paths, large):
    Path("folder").mkdir()
    for path in paths:
        shutil.copy(path, "folder")
    shutil.copy(paths[0], "small.png")
    picture = (
        PIL.Image.open(large).convert("RGB").resize((6000, 4000), PIL.Image.Resampling.BICUBIC)
    )
    grainy = PIL.Image.fromarray(Channel("noise2")(np.asarray(picture), np.random.default_rng(0)))
    grainy.save("24mp.jpg", quality=92)
    grainy.save("24mp.png", compress_level=1)
    for name in ("small.png", "folder", "24mp.jpg", "24mp.png"):
        command("stamp", name, "-m", "ID-0042-ABCDEFGH", "-o", f"stamped-{name}")
        command("read-stamp", f"stamped-{name}")
    for path in (Path("stamped-24mp.jpg"), Path("stamped-24mp.png")):
        decoding = seconds(lambda path: PIL.Image.open(path).load(), [path] * 3)
        reading = seconds(lambda path: Stamp().read(stamp_files.shown(path)), [path] * 3)
        print(f"{path}: read in {reading:.2f} s, {reading / decoding:.2f} of Pillow's decoding")


if __name__ == "__main__":
    root, peer = (Path(each).absolute() for each in sys.argv[1:])
    kodak = sorted((root / "kodak").glob("*.png"))[::3]
    arrays(kodak, peer)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        commands(kodak, min((root / "clic").glob("*.png")))
