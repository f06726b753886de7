"""Tells an exception that says "I do not offer that" from one that is a fault."""

import re
import traceback
from collections.abc import Sequence

from rnnspec.loading.errors import is_deliberate, is_library

ACCIDENTS = (ArithmeticError, AttributeError, IndexError, NameError, TypeError, ValueError)
"""What Python and NumPy raise when code goes wrong."""
SAYS_SO = re.compile(r"not (yet |currently )?(support|implement)|n't support|unsupported|unimplemented", re.IGNORECASE)


def is_accident(error: BaseException) -> bool:
    # Compiled code raises with no `raise` statement. Python's own "unsupported operand" is a TypeError.
    says_so = isinstance(error, ValueError) and SAYS_SO.search(str(error))
    return isinstance(error, ACCIDENTS) and not is_deliberate(error) and not says_so


def lacks_output(error: BaseException, outputs: Sequence[str]) -> bool:
    """Whether the code looked for one of its results, which was not there."""
    if isinstance(error, KeyError):
        return any(str(key).lower().startswith(tuple(outputs)) for key in error.args)
    return is_accident(error) and "not enough values to unpack" in str(error)


def is_clear_refusal(error: BaseException | None) -> bool:
    """Whether it says that something is not supported, or the user's own code raised it and gave a reason."""
    if isinstance(error, NotImplementedError):
        return True
    if error is None or isinstance(error, KeyError) or is_accident(error):
        return False
    if SAYS_SO.search(str(error)):
        return True
    # A library's own checks of its arguments are raised on purpose too, but they show a fault in their caller.
    frames = traceback.extract_tb(error.__traceback__)
    by_the_user = bool(frames) and not is_library(frames[-1].filename)
    return by_the_user and is_deliberate(error) and bool(str(error))
