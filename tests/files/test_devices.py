"""Choosing a device, with stand-ins for what PyTorch says of a GPU."""

import logging
import os
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from vidcap.errors import VidcapError
from vidcap.files import devices
from vidcap.files.devices import choose_device
from vidcap.loop import parallel
from vidcap.loop.run import Run

FAULTS = {
    "driver": "The NVIDIA driver on your system is too old (found version 12040). Please update",
    "kernels": "CUDA error: no kernel image is available for execution on the device\nSearch for",
}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Has one GPU, with the given fault. An old driver hides it from PyTorch."""

    def install(fault):
        def fail_if(kind):
            if fault == kind:
                raise RuntimeError(FAULTS[kind])

        (tmp_path / "nvidia0").touch()
        monkeypatch.setattr(torch, "ones", lambda *size, device: fail_if("kernels") or torch.eye(2))
        for name, function in {
            "is_available": lambda: fault != "driver",
            "init": lambda: fail_if("driver"),
            "device_count": lambda: 1,
            "get_device_properties": lambda _: SimpleNamespace(uuid="only"),
            "get_device_name": lambda _: "Tesla V100",
            "is_bf16_supported": lambda including_emulation: including_emulation,
            "set_device": lambda _: None,
        }.items():
            monkeypatch.setattr(torch.cuda, name, function)

    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(devices.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(devices, "_GPU_FILES", tmp_path)
    monkeypatch.setattr(devices, "chosen", {})
    choose_device.cache_clear()
    yield install
    choose_device.cache_clear()


def test_a_working_gpu_is_logged_and_recorded(machine, caplog):
    caplog.set_level(logging.INFO)
    machine(None)
    assert choose_device() == torch.device("cuda:0")
    assert "cuda:0 (Tesla V100); training is in float32" in caplog.text
    assert devices.chosen == {"cuda:0": {"name": "Tesla V100", "training_precision": "float32"}}
    with pytest.raises(VidcapError, match="PyTorch sees 1 GPUs"):
        choose_device("cuda:99")


@pytest.mark.parametrize(("fault", "said"), [("driver", "too old"), ("kernels", "no kernel image")])
def test_an_unusable_gpu_is_explained_and_only_auto_falls_back(
    machine, caplog, monkeypatch, fault, said
):
    machine(fault)
    assert choose_device().type == "cpu"
    assert all(words in caplog.text for words in ("Running on the CPU", said, "whl/cu126"))
    assert list(devices.chosen) == ["cpu"]
    with pytest.raises(VidcapError, match=f"{said}.*whl/cu126"):
        choose_device("cuda")
    choose_device.cache_clear()
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(VidcapError, match=f"SLURM gave this job a GPU.*{said}"):
        choose_device()


def test_no_gpu_or_a_hidden_one_needs_no_warning(machine, caplog, monkeypatch):
    assert choose_device().type == "cpu"
    machine("driver")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    choose_device.cache_clear()
    assert choose_device().type == "cpu"
    assert not caplog.text


@pytest.mark.skipif(torch.backends.mps.is_available(), reason="this Mac has mps")
def test_another_kind_of_device_is_tried_too():
    with pytest.raises(VidcapError, match="cannot use mps"):
        choose_device("mps")


def test_a_trainings_processes_get_a_gpu_each_though_one_is_busy(machine, monkeypatch, tmp_path):
    machine(None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda n: SimpleNamespace(uuid=n))
    assert devices.claim_gpu(but=[0]) == 1  # Another job's.
    taken = [choose_device()]

    def second_process(command, env):
        choose_device.cache_clear()
        with mock.patch.dict(os.environ, env):
            taken.append(choose_device())
        raise InterruptedError

    monkeypatch.setattr(parallel.subprocess, "Popen", second_process)
    run = Run(tmp_path, "key", 1, taken[0], processes=2)
    with pytest.raises(InterruptedError), mock.patch.dict(os.environ), parallel.joined(run):
        pass
    assert [device.index for device in taken] == [0, 1]
