"""The loops by name. Each is a Python function as MODULE:FUNCTION, or a built program."""

from tests.gpu.harness import module, program
from tests.gpu.loops.held_out import HELD_OUT

TUNED = {
    "sgd": "plain:sgd",
    "sgd-momentum": "plain:sgd_momentum",
    "adamw-foreach": "plain:adamw_foreach",
    "adamw-fused": "plain:adamw_fused",
    "accumulation": "plain:accumulation",
    "evaluation": "plain:evaluation",
    "loader": "plain:loader",
    "inference": "plain:inference",
    "compile": "plain:compiled",
    "compile-graphs": "plain:compiled_graphs",
    "lightning": "frameworks:lightning_fit",
    "trainer": "frameworks:transformers_trainer",
    "jax": "frameworks:jax_loop",
    "generate-eager": "generation:eager",
    "generate-graph": "generation:graph_decode",
    "solver": "conjugate_gradients",
}
SETS = {"tuned": TUNED, "held-out": HELD_OUT}
LOOPS = {name: target for loops in SETS.values() for name, target in loops.items()}

# As users run them: the other tests turn autotuning off, to compare two runs.
VARIABLES = {"XLA_FLAGS": "", "HF_HUB_OFFLINE": "1"}


def command(name):
    target = LOOPS[name]
    return module("tests.gpu.loops", target) if ":" in target else program(target)
