"""Draw docs/alis.png from the folder of the main job, `experiment=alis_beta3`.

python experiments/readme_picture.py RUN
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import PIL.Image

from steglight.evaluation.results import read_run

folder = Path(sys.argv[1])
run = read_run(folder / "results.json")
first = run.rows.iloc[0]
titles = {
    "cover": "Cover",
    "real_plane": "Its bit-plane 3",
    "synthetic_plane": f"As predicted: {first['ber']:.0%} wrong",
    "stego": f"Stego: {first['scr']:.2f} bpp at {first['psnr']:.0f} dB",
}
figure, (*panels, curve) = plt.subplots(1, 5, figsize=(13, 2.9), layout="constrained")
for panel, (name, title) in zip(panels, titles.items(), strict=True):
    (file,) = folder.glob(f"pictures/test-0000/*-{name}.png")
    panel.imshow(PIL.Image.open(file).convert("L"), "gray", vmin=0, vmax=255)
    panel.set_title(title)
    panel.axis("off")
history = run.results["history"]
curve.plot([row["epoch"] for row in history], [row["val/ber"] for row in history], "o-")
curve.set(title="Validation bit error rate", xlabel="Epoch", xticks=range(0, 11, 2), ylim=(0, 0.6))
figure.savefig(Path(__file__).parents[1] / "docs" / "alis.png", dpi=100)
