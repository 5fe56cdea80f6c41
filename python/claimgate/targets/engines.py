"""Engines that stand for a user's on a described GPU."""

from contextlib import suppress

from claimgate.engine import Engine, options
from claimgate.errors import Declined
from claimgate.graph import Graph
from claimgate.targets.compiler import Compiler, DoesNotCompile, Kernel


class Compiling(Engine):
    """Builds a graph by running another engine on tensors with no data, and compiling what that launches."""

    def __init__(self, original: Engine, compiler: Compiler, needs_matrix_units: bool) -> None:
        super().__init__(original.name + "_OPTIMIZED" * needs_matrix_units, version=original.version)
        self.take_target(compiler.target)
        self.library_file, self.settings = original.library_file, original.settings
        self.original, self.compiler, self.needs_matrix_units = original, compiler, needs_matrix_units

    def query(self, graph: Graph) -> str:
        name = self.original.query(graph)
        with suppress(DoesNotCompile):  # That is for the next rung to report.
            kernels = self.build(graph)
            if self.needs_matrix_units and not any(each.matrix_instruction for each in kernels):
                raise Declined(f"no kernel of {name} uses matrix instructions on {self.arch}")
            told = [
                f"{each.name} with {each.matrix_instruction or 'no matrix instructions'}" for each in kernels
            ]
            return f"{name}: {', '.join(told)}"
        return name

    def build(self, graph: Graph) -> list[Kernel]:
        plan = self.original.build(graph)
        return self.compiler.kernels_of(lambda: self.original.execute(graph, plan, {}))


def with_compiling_engines(engines: list[Engine]) -> list[Engine]:
    """An engine for another kind of device is left out."""
    assert options.target
    compiler = Compiler(options.target)
    originals = [each for each in engines if each.launches_triton]
    return [Compiling(each, compiler, is_optimized) for each in originals for is_optimized in (False, True)]
