"""What the iterative methods cost on one core, beside filtered back-projection."""

from collections.abc import Callable, Iterator

from .methods import recon
from .program import Program, Step, step
from .table import print_table
from .usage import ONE_CORE, simulate, traced

ROWS = 4
FEW, MANY = 1, 4
ITERATING: dict[str, Callable[[int], Step]] = {
    "`SIRT3d_tomobar`": lambda count: recon("SIRT3d_tomobar", iterations=count),
    "`FISTA3d_tomobar`, 6 subsets": lambda count: recon(
        "FISTA3d_tomobar", iterations=count, subsets_number=6, regularisation_iterations=10
    ),
}


def run(program: Program) -> None:
    scan = simulate(program, "sinograms.nxs", (1801, ROWS, 2560))

    def cost(method: Step) -> tuple[float, int]:
        """The better of two runs, since the first touch of gigabytes varies by seconds."""
        return min(once(method), once(method))

    def once(method: Step) -> tuple[float, int]:
        """The seconds for a slice, and the run's peak memory."""
        steps = [step("standard_tomo", input=str(scan)), step("flat_field"), step("minus_log"), method]
        usage, spans = traced(program, program.pipeline([*steps, step("calculate_stats")]), launcher=ONE_CORE)
        names = (method["method"], f"prepare {method['method']}")
        return sum(span.seconds for span in spans if span.name in names) / ROWS, usage.peak_mib

    def rows() -> Iterator[tuple[object, ...]]:
        plain, peak = cost(recon("reconstruct"))
        yield "`reconstruct`, `fbp`", plain, 1.0, peak
        for algorithm in ("cgls", "tv"):
            seconds, peak = cost(recon("reconstruct", algorithm=algorithm))
            yield f"`reconstruct`, `{algorithm}`, until it stops", seconds, seconds / plain, peak
        for label, make in ITERATING.items():
            (few, _), (many, peak) = cost(make(FEW)), cost(make(MANY))
            seconds = (many - few) / (MANY - FEW)
            yield f"{label}, one more iteration", seconds, seconds / plain, peak

    header = ["Work", "Time (s)", "Times `fbp`", "Peak (MiB)"]
    print_table(f"For one 1801 x 2560 sinogram in a run of {ROWS}, on one core.", header, rows())
