"""The ways in which a search can score passages."""

from enum import StrEnum


class SearchMode(StrEnum):
    HYBRID = "hybrid"
    VECTOR = "vector"
    WORDS = "words"
