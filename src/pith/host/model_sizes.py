"""Where a small model ends and a large one begins."""

from pith.core.model import ModelInfo

LARGEST_SMALL_MODEL = 40e9  # parameters
LARGEST_GUIDED_MODEL = 7e9


def is_known_small(model: ModelInfo) -> bool:
    return 0 < (model.parameters or 0) < LARGEST_SMALL_MODEL
