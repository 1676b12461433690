"""Sweeps and DDP, in real processes."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import TINY, in_new_process, results_of
from omegaconf import OmegaConf

# Each rank leaves a digest of its weights and buffers, and a draw from its random stream.
PROBE = """
import hashlib, json, os, pathlib, torch
from steglight.training import gan, hiding

class Probe:
    def on_test_end(self):
        tensors = b"".join(t.numpy().tobytes() for t in self.state_dict().values())
        found = [hashlib.sha256(tensors).hexdigest(), torch.rand(1).item()]
        pathlib.Path(f"probe-{self.seed}-{self.global_rank}").write_text(json.dumps(found))

class GAN(Probe, gan.BitPlaneGAN): ...
class Pair(Probe, hiding.PairLearner): ...
"""


def finished(sweep):
    return sorted(path.parent for path in Path(sweep).rglob("results.json"))


@pytest.mark.parametrize(
    ("name", "module", "seeds"), [("alis_beta3", "GAN", "01"), ("tdhn", "Pair", "0")]
)
@pytest.mark.reports(False)
def test_a_ddp_sweep_runs_each_job_once_and_its_ranks_agree(
    steglight, tmp_path, name, module, seeds
):
    Path("probe.py").write_text(PROBE)
    channels = "channels=[noise10,posted]"
    in_new_process(
        "-m", f"experiment={name}", f"seed={','.join(seeds)}", "trainer=ddp_cpu", *TINY, channels,
        f"module._target_=probe.{module}", env={"PYTHONPATH": str(tmp_path)},
    )  # fmt: skip
    jobs = finished(".")
    assert [results_of(job)["seed"] for job in jobs] == list(map(int, seeds))
    assert sorted(Path().glob("multirun/*/*/*/")) == jobs and not Path("outputs").exists()
    assert [path.parents[1] for path in sorted(Path().rglob("offline-run-*"))] == jobs
    (group,) = {OmegaConf.load(job / "config.yaml").wandb.group for job in jobs}
    assert group.endswith(jobs[0].parent.name)
    for seed in seeds:
        first, second = (json.loads(Path(f"probe-{seed}-{rank}").read_text()) for rank in (0, 1))
        assert first[0] == second[0] and first[1] != second[1]

    # Two ranks tested three images, so one rank repeated an image.
    assert results_of(jobs[0])["hardware"]["processes"] == 2
    steglight(
        f"ckpt={jobs[0]}", "data.size=64", channels, "wandb.mode=disabled", "hydra.run.dir=alone"
    )
    # So brief a training leaves ALIS no room, but its baseline has some.
    assert "refused@posted" in Path("alone/per_image.csv").read_text()
    assert Path("alone/per_image.csv").read_text() == (jobs[0] / "per_image.csv").read_text()


@pytest.mark.reports(False)
def test_a_failed_job_is_named_and_a_second_sweep_finishes_the_rest(attempt):
    arguments = [
        "-m",
        "method=locvar",
        "data.size=64",
        "wandb.mode=disabled",
        "hydra.sweep.dir=sweep",
    ]
    attempt(*arguments, "method.plane=9,3").fails_with("locvar_beta9", "1 to 8")
    (done,) = finished("sweep")
    written = (done / "results.json").stat().st_mtime_ns
    assert attempt(*arguments, "method.plane=4,3").status == 0
    assert len(finished("sweep")) == 2 and (done / "results.json").stat().st_mtime_ns == written


def test_two_torchrun_nodes_finish_one_run():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]

    def node(rank):
        in_new_process(
            "--nnodes=2", f"--node-rank={rank}", "--master-addr=127.0.0.1", f"--master-port={port}",
            "-m", "steglight", "experiment=alis_beta3", "trainer=ddp_cpu", "trainer.devices=1",
            "trainer.num_nodes=2", *TINY, module="torch.distributed.run",
        )  # fmt: skip

    with ThreadPoolExecutor() as pool:
        list(pool.map(node, (0, 1)))
    (run,) = Path().glob("outputs/*/*")
    assert len(list(run.glob("pictures/test-*"))) == 3
    assert results_of(run)["hardware"]["processes"] == 2
    assert len(list(Path().rglob("offline-run-*"))) == 1


def test_submitit_finishes_a_run_in_local_mode():
    in_new_process(
        "-m", "hydra/launcher=submitit_local", "experiment=baluja", *TINY, "objective=val/psnr"
    )
    (run,) = finished("multirun")
    assert len(results_of(run)["history"]) == 3


def test_the_slurm_preset_composes(steglight):
    assert "gpus_per_node: 1" in steglight("hydra/launcher=slurm", "--cfg", "hydra").out


def test_jobs_side_by_side_get_a_gpu_each(tmp_path):
    Path("probe.py").write_text(
        "import os, pathlib\n"
        "from steglight.methods.lsb import LSB\n"
        "def method(fill):\n"
        "    pathlib.Path('gpu-' + os.environ['CUDA_VISIBLE_DEVICES']).touch()\n"
        "    return LSB(fill)\n"
    )
    in_new_process(
        "-m", "hydra/launcher=per_gpu", "experiment=lsb", "method.fill=0,8", "data.size=32",
        "method._target_=probe.method", "trainer.accelerator=cpu", "wandb.mode=disabled",
        env={"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "4,6"},
    )  # fmt: skip
    assert sorted(path.name for path in Path().glob("gpu-*")) == ["gpu-4", "gpu-6"]
    assert len(finished("multirun")) == 2
