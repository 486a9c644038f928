"""Generates text greedily with a Hugging Face decoder that Sluice compiles."""

import argparse
import contextlib
import os
import sys
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch
from checkpoint import find_folder, load_weights, read_config
from decoder import Decoder
from safetensors import SafetensorError
from torch import Tensor
from tqdm import tqdm
from transformers import AutoTokenizer, GenerationConfig, TextStreamer

import sluice
import sluice.torch

# The type of the activations, and of the weights that are not quantised.
DTYPES = {"bf16": torch.bfloat16, "f32": torch.float32, "fp8": torch.bfloat16}
# Caches grow in such steps, so that most prompts find their program compiled.
LENGTH_STEP = 256
# For one node, with any number of cores. The user's own settings come first.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_orte_execute_quiet": "1",
}


class Ranks:
    """This process's place among those that mpiexec has started."""

    def __init__(self) -> None:
        self.rank, self.count = 0, 1
        self.world: Any = None
        if "OMPI_COMM_WORLD_SIZE" in os.environ or "PMI_SIZE" in os.environ:
            from mpi4py import MPI

            self.world = MPI.COMM_WORLD
            self.rank, self.count = self.world.Get_rank(), self.world.Get_size()

    def share(self, value: Any) -> Any:
        """Gives rank 0's value. MPI's own wait would spin, and slow that rank down."""
        if self.count == 1:
            return value
        arrival = self.world.Ibarrier()
        while not arrival.Test():
            time.sleep(0.05)
        return self.world.bcast(value)

    def say(self, text: str) -> None:
        if self.rank == 0:
            print(text, file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def stage(self, doing: str) -> Iterator[None]:
        self.say(f"{doing} ...")
        start = time.perf_counter()
        yield
        self.say(f"  took {time.perf_counter() - start:.1f} s")


def start_ranks(count: int) -> NoReturn:
    import mpi4py  # noqa: F401  If it is missing, that is said once.

    threads = str(max(1, len(os.sched_getaffinity(0)) // count))
    shares = {"SLUICE_NUM_THREADS": threads, "OMP_NUM_THREADS": threads}
    # To mpiexec, this word would begin another program.
    if ":" in sys.argv:
        raise ValueError("--ranks cannot pass on ':'; join it to its option by '='")
    command = ["mpiexec", "-n", str(count), sys.executable, *sys.argv]
    try:
        os.execvpe(command[0], command, OPEN_MPI | shares | dict(os.environ))
    except FileNotFoundError:
        raise ValueError("--ranks needs MPI's mpiexec on the PATH") from None


def export(decoder: Decoder, length: int) -> str:
    """One function reads the prompt and decodes, as its token count is dynamic."""
    weights = decoder.weights.items()
    arguments = {
        "ids": torch.zeros(1, 5, dtype=torch.int64),
        "cached": torch.tensor(0),
        **decoder.make_caches(1, length),
        # Only their types count, and memory that is never touched costs nothing.
        **{name: torch.empty_like(weight, device="cpu") for name, weight in weights},
    }
    ranks = decoder.ranks if decoder.ranks > 1 else 0
    return sluice.torch.export(decoder, arguments, dynamic={"ids": [1]}, ranks=ranks)


def compile_step(
    decoder: Decoder, length: int, device: torch.device, options: Any, ranks: Ranks
) -> sluice.Library:
    source = None
    if options.load_ir:
        source = options.load_ir.read_text()
    elif ranks.rank == 0:
        with ranks.stage(f"exporting {decoder.config.num_hidden_layers} layers"):
            source = export(decoder, length)
        if options.save_ir:
            options.save_ir.write_text(source)
    source = ranks.share(source)
    # The cache lets one rank compile while the others wait.
    with ranks.stage(f"compiling for {device}"):
        return sluice.compile(source, str(device))


def generate(
    step: sluice.Function, prompt: Tensor, count: int, ends: Sequence[int]
) -> Iterator[Tensor]:
    """Yields each token as `[1, 1]`. `step` has its weights and caches bound."""
    ids, cached = prompt, 0
    for _ in range(count):
        logits = step(ids, torch.tensor(cached, device=ids.device))[0]
        cached += ids.shape[1]
        ids = logits.argmax(dim=-1)
        if ids.item() in ends:
            return
        yield ids


def find_ends(folder: Path, config: Any) -> list[int]:
    """The tokens that end a text."""
    if (folder / "generation_config.json").exists():
        config = GenerationConfig.from_pretrained(folder)
    ends = config.eos_token_id
    return [ends] if isinstance(ends, int) else list(ends or ())


def choose_device(kind: str | None, rank: int) -> torch.device:
    if kind == "cpu" or (kind is None and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise ValueError("PyTorch finds no GPU")
    torch.cuda.set_device(index := rank % torch.cuda.device_count())
    return torch.device("cuda", index)


def load_state(
    decoder: Decoder, folder: Path, length: int, device: torch.device, ranks: Ranks
) -> dict[str, Tensor]:
    """This rank's weights, and empty caches."""
    weights = load_weights(decoder, folder, ranks.rank, device)
    count, is_quiet = len(decoder.weights), ranks.rank > 0
    state = dict(tqdm(weights, "loading", count, unit=" tensors", disable=is_quiet))
    return state | {n: t.to(device) for n, t in decoder.make_caches(1, length).items()}


def check_each(tokens: Iterator[Tensor], target: str, ranks: Ranks) -> Iterator[Tensor]:
    """Connects the ranks, and lets no token through that a failed sum has spoilt."""
    with sluice.Communicator(target, ranks.world) as communicator:
        for token in tokens:
            communicator.check()
            yield token


def show(prompt: Tensor, tokens: Iterator[Tensor], tokenizer: Any) -> None:
    streamer = TextStreamer(tokenizer, skip_special_tokens=True)
    streamer.put(prompt)
    times = [time.perf_counter()]
    for token in tokens:
        streamer.put(token.cpu())
        times.append(time.perf_counter())
    streamer.end()
    if len(times) > 2:
        first, rate = times[1] - times[0], (len(times) - 2) / (times[-1] - times[1])
        print(f"one token in {first:.2f} s, then {rate:.1f} a second", file=sys.stderr)


def run(options: Any, ranks: Ranks) -> None:
    device = choose_device(options.device, ranks.rank)
    folder = find_folder(options.model)
    config = read_config(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer(options.prompt, return_tensors="pt").input_ids
    if prompt.numel() == 0:
        raise ValueError("the prompt has no tokens")
    if prompt.max() >= config.vocab_size:
        raise ValueError("the tokenizer has tokens that the model lacks")
    length = -(-(prompt.numel() + options.tokens) // LENGTH_STEP) * LENGTH_STEP
    is_fp8 = options.weights == "fp8"
    decoder = Decoder(config, DTYPES[options.weights], is_fp8=is_fp8, ranks=ranks.count)

    state = load_state(decoder, folder, length, device, ranks)
    library = compile_step(decoder, length, device, options, ranks)
    step = library["main"]
    names = {argument.name for argument in step.arguments[2:]}
    if names != state.keys() or (step.ranks or 1) != ranks.count:
        raise ValueError("the IR is for another model, or another number of ranks")
    ends = find_ends(folder, config)
    tokens = generate(step.bind(state), prompt.to(device), options.tokens, ends)
    if step.ranks:
        tokens = check_each(tokens, library.target, ranks)
    if ranks.rank == 0:
        show(prompt, tokens, tokenizer)
    else:
        list(tokens)


def count_of(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, found {text!r}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", help="a name on Hugging Face, or a folder")
    add(
        "--prompt",
        default="The purpose of a sluice gate is",
        help="how the text begins",
    )
    add("--tokens", type=count_of, default=32, help="the most to add (default: 32)")
    add("--weights", choices=DTYPES, default="bf16", help="default: bf16")
    add("--device", choices=("cpu", "cuda"), help="default: a GPU if there is one")
    add("--ranks", type=count_of, default=1, help="processes that share the weights")
    files = parser.add_mutually_exclusive_group().add_argument
    files("--save-ir", type=Path, metavar="FILE", help="keeps the exported IR")
    files("--load-ir", type=Path, metavar="FILE", help="takes it, and exports nothing")
    return parser.parse_args()


def main() -> int:
    options, ranks = parse_options(), Ranks()
    # torch.export warns of its own use of this class.
    warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)
    try:
        if options.ranks > 1 and ranks.world is None:
            start_ranks(options.ranks)
        if options.ranks not in (1, ranks.count):
            raise ValueError(f"--ranks is {options.ranks}, but MPI has {ranks.count}")
        run(options, ranks)
        return 0
    except (ImportError, OSError, SafetensorError, ValueError, sluice.Error) as error:
        print(f"generate.py: error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    # The other ranks would wait for ever.
    if ranks.count > 1:
        ranks.world.Abort(1)
    return 1


if __name__ == "__main__":
    sys.exit(main())
