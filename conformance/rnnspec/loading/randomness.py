"""Seeds the generators that checked code may draw from, so that a report repeats."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

import numpy as np

from rnnspec.loading.patches import once_imported, replaced


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Afterwards each generator is as it was, since it may be the user's own."""
    seed %= 2**32

    def seed_torch(torch: ModuleType) -> None:
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(seed)

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        random.seed(seed)
        stack.callback(np.random.set_state, np.random.get_state())
        np.random.seed(seed)
        # This is where `default_rng()` gets its entropy, when it is given no seed.
        stack.enter_context(replaced(sys.modules["numpy.random.bit_generator"], "randbits", random.getrandbits))
        stack.enter_context(once_imported("torch", seed_torch))
        yield
