import sys

import pytest

from wuglab.stimuli.rendering.egl_devices import EglDevice, choose_device_index, query_devices
from wuglab.stimuli.rendering.gl_context import get_hidden_window

HIDDEN_GPU = EglDevice(None, False)
SOFTWARE = EglDevice(None, True)


@pytest.mark.parametrize(
    ("devices", "visible", "expected"),
    [
        ([HIDDEN_GPU, HIDDEN_GPU, EglDevice(0, False), SOFTWARE], "2", 2),
        ([EglDevice(1, False), EglDevice(0, False), SOFTWARE], "1,0", 1),
        ([EglDevice(0, False), EglDevice(1, False), SOFTWARE], "", 2),
        ([HIDDEN_GPU], "", 0),
        ([], "0", 0),
    ],
)
def test_slurm_job_renders_on_its_allocated_device(devices, visible, expected):
    assert choose_device_index(devices, {"SLURM_JOB_ID": "1", "CUDA_VISIBLE_DEVICES": visible}) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is Linux's")
def test_mesa_software_device_is_found():
    get_hidden_window()
    assert SOFTWARE in query_devices()
