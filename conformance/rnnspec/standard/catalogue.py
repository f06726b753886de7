"""The cells that there are: the standard's, and the user's own."""

from functools import cache

from rnnspec.standard import pages
from rnnspec.standard.cells import Cell
from rnnspec.standard.pages import Page
from rnnspec.standard.proofreading import proofread


@cache
def cell_on(page: Page) -> Cell:
    cell = Cell(page)
    if page in pages.own():
        proofread(cell)
    return cell


def cells() -> dict[str, Cell]:
    """Those that can stand in a layer, by name. The plain one comes first."""
    found = {page.cell: cell_on(page) for page in pages.variants().values() if page.cell}
    return {pages.PLAIN: found[pages.PLAIN]} | found


def cells_of(variant: str) -> list[str]:
    """The cells that a variant can have."""
    page = pages.variants()[variant]
    if page.formula:
        return [cell_on(page).name]
    return [name for name, cell in cells().items() if not page.is_backward or cell.has_gradients]
