"""Surnames by category for `surnames.py`, from Faker's locales or from a folder."""

import unicodedata
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

Names = dict[str, list[str]]

# Locales with Latin spellings: a script of its own would give a category away at the first letter.
LOCALES = {
    "Chinese": "zh_CN",
    "Croatian": "hr_HR",
    "Czech": "cs_CZ",
    "Dutch": "nl_NL",
    "English": "en_GB",
    "Finnish": "fi_FI",
    "French": "fr_FR",
    "German": "de_DE",
    "Indian": "en_IN",
    "Irish": "ga_IE",
    "Italian": "it_IT",
    "Japanese": "ja_JP",
    "Pakistani": "en_PK",
    "Spanish": "es_ES",
    "Zulu": "zu_ZA",
}
# Unicode does not decompose these into a letter and an accent.
PLAIN_LETTERS = str.maketrans("đħıłø", "dhilo")


def normalize(name: str) -> str:
    """Keep only the letters, in lower case and without accents: "O'Néill" becomes "oneill"."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name).casefold())).translate(PLAIN_LETTERS)


def distinct(names: Iterable[str]) -> list[str]:
    """Normalize the names, and drop blanks and repeats."""
    return sorted({normalize(name) for name in names} - {""})


def faker_names() -> Names:
    """Return the surnames that ship with Faker."""
    names = {}
    for category, locale in LOCALES.items():
        provider = import_module(f"faker.providers.person.{locale}").Provider
        names[category] = distinct(getattr(provider, "last_romanized_names", provider.last_names))
    return names


def folder_names(folder: Path) -> Names:
    """Read each CATEGORY.txt in the folder: UTF-8, one name a line."""
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    names = {}
    for path in sorted(folder.glob("*.txt")):
        try:
            names[path.stem] = distinct(path.read_text(encoding="utf-8-sig").splitlines())
        except UnicodeDecodeError as error:
            raise ValueError(f"{path} is not UTF-8 text") from error
        if not names[path.stem]:
            raise ValueError(f"{path} holds no names")
    if len(names) < 2:
        raise ValueError(f"{folder} needs a .txt file for each of two or more categories, but has {len(names)}")
    return names
