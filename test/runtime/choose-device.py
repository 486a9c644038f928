# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -o libcuda.so.1
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -DMOCK_HIP -o libamdhip64.so.7
# RUN: %python %s
"""Which target sluice-run takes for a device, and how it drives each driver."""

from pathlib import Path

from support.mock import run_on_fake

SOURCE = Path(__file__).parent.parent / "tools/Inputs/add.mlir"


def run_on(*options, **fakes):
    return run_on_fake(SOURCE, "--random", *options, **fakes)


def says(message, *options, **fakes):
    text, _ = run_on(*options, **fakes)
    assert message in text, text


# The default is the newest target that the device runs.
DEFAULTS = {86: "sm_80", 89: "sm_89", 90: "sm_90a", 103: "sm_100", 121: "sm_120"}
for capability, target in DEFAULTS.items():
    says(f"running on {target} (Fake)", capability=capability, gfx="gfx942")
says("running on gfx942 (Fake)", gfx="gfx942:sramecc+:xnack-")
says("running on gfx1201 (Fake)", capability=75, gfx="gfx1201")
unknown = "no target runs on Fake (sm_75); no target runs on Fake (gfx1100)"
says(f"running on cpu (no usable GPU: {unknown})", capability=75, gfx="gfx1100")
says("(no usable GPU: cuInit failed with error 100; hipInit failed with error 100)")

# A target picks its driver, and PTX runs on later chips.
says("running on gfx950 (Fake)", "--target=gfx950", capability=90, gfx="gfx950")
says("running on sm_80 (Fake)", "--target=sm_80", capability=90)
says("Fake (sm_86) cannot run code for sm_89", "--target=sm_89", capability=86)
says("Fake (sm_100) cannot run code for sm_90a", "--target=sm_90a", capability=100)
says("Fake (gfx1200) cannot run code for gfx1201", "--target=gfx1201", gfx="gfx1200")
says("'gfx942': no usable GPU: hipInit failed", "--target=gfx942", capability=90)


def benchmark(target, **fakes):
    """The fake's kernel takes 12.5 ms, and a graph holds ten calls."""
    text, calls = run_on("--benchmark", **fakes)
    assert f"12500.00 us per call on {target}, the median of 5 graph" in text, text
    letters = {
        "LaunchKernel": "k", "BeginCapture": "(", "EndCapture": ")", "GraphLaunch": "g",
        "EventRecord": "e", "StreamSynchronize": "s", "DtoH": "<", "ElapsedTime": "t",
    }  # fmt: skip
    trace = "".join(v for call in calls for k, v in letters.items() if k in call)
    # The timed calls get arguments of their own, as they may change donated ones.
    assert "ks<ss(" + "k" * 10 + ")" + "egest" * 6 + "(keke)gs" in trace, trace
    for made, released in (
        ("StreamCreate", "StreamDestroy"),
        ("EventCreate", "EventDestroy"),
        ("EndCapture", "GraphDestroy"),
        ("GraphInstantiate", "GraphExecDestroy"),
    ):
        assert sum(made in c for c in calls) == sum(released in c for c in calls) > 0


benchmark("sm_90a", capability=90)
benchmark("gfx942", gfx="gfx942")
for call in "hipMemcpyDtoH", "hipStreamEndCapture", "hipGraphLaunch":
    says(f"{call} failed with error 100", "--benchmark", gfx="gfx942", failure=call)
