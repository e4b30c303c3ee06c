"""The tuner, on a stand-in for an H100 and for compiled kernels. ``test_function.py`` has it on a real GPU."""

from types import SimpleNamespace

import pytest
import torch
from gpu import MARKS

pytestmark = MARKS

H100 = SimpleNamespace(
    regs_per_multiprocessor=65_536,
    shared_memory_per_multiprocessor=233_472,
    max_threads_per_multi_processor=2048,
    multi_processor_count=132,
)


@pytest.mark.parametrize(
    ("registers", "shared", "warps", "programs"),
    [
        (32, 0, 8, 8),
        (128, 0, 8, 2),
        (129, 0, 8, 1),
        (168, 0, 4, 3),
        (255, 0, 16, 0),
        (32, 116_000, 4, 1),
        (200, 0, 1, 8),
    ],
)
def test_the_scarcest_resource_decides_how_many_programs_are_resident(registers, shared, warps, programs):
    from treeprobe.models.backends.triton.launching import resident_programs

    assert resident_programs(registers, shared, warps, H100) == programs


@pytest.fixture
def tuner(monkeypatch, tmp_path):
    """A shape's BM is its registers, its BN its time with one program a multiprocessor, and its BK its result."""
    from triton.runtime.errors import OutOfResources

    from treeprobe.models.backends.triton import launching
    from treeprobe.models.backends.triton.shapes import Shape

    class Compiled:
        def __init__(self, shape):
            self.n_regs, self.metadata = shape.BM, SimpleNamespace(shared=shape.num_stages * 50_000)

        def __getitem__(self, grid):
            if self.metadata.shared > 227_000:
                raise OutOfResources(self.metadata.shared, 227_000, "shared memory")

    def trial(sweep, choice):
        tried.append(choice)
        return [choice[0].BK], choice[0].BN / choice[1]

    def choose(*shapes):
        sweep = SimpleNamespace(
            kernel=SimpleNamespace(cache_key=""), problem=(), shapes=[Shape(*shape) for shape in shapes],
            outputs=[torch.ones(1)], run=lambda shape, *_, **__: Compiled(shape),
        )  # fmt: skip
        tried.clear()
        return launching._cached_or_tuned(sweep), list(tried)

    tried = []
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: H100)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "H100")
    monkeypatch.setattr(launching, "_try", trial)
    return choose


def test_the_fastest_resident_shape_with_the_first_ones_results_is_chosen_and_kept(tuner, tmp_path):
    first, faster = (200, 9, 32, 1, 8, 1), (128, 8, 32, 1, 8, 1)
    rounds_otherwise, too_many_registers, too_much_memory = (
        (200, 1, 16, 1, 8, 1),
        (255, 1, 32, 1, 16, 1),
        (32, 1, 32, 1, 4, 5),
    )
    shapes = first, faster, rounds_otherwise, too_many_registers, too_much_memory
    choice, tried = tuner(*shapes)
    assert choice == (faster, 264)
    assert tried == [(first, 132), (faster, 132), (faster, 264), (rounds_otherwise, 132)]
    assert tuner(*shapes) == (choice, [])
    for damage in ("{", "[[128, 8, 32, 1, 8, 1], 1320]"):
        next(tmp_path.glob("*/shape.json")).write_text(damage)
        assert tuner(*shapes) == (choice, tried)


def test_a_gpu_that_holds_none_of_the_shapes_gets_the_last_resort(tuner):
    from treeprobe.models.backends.triton.shapes import LAST_RESORT

    assert tuner((32, 1, 32, 1, 4, 5)) == ((LAST_RESORT, 132), [])
