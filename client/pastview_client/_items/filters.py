"""Applies the filters of LangGraph's searches, and the conditions of its lists of namespaces."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}


def passes(value: Mapping[str, Any], conditions: Mapping[str, Any]) -> bool:
    """Return whether a value meets every condition of a filter. A missing member counts as None."""
    return all(_matches(value.get(name), wanted) for name, wanted in conditions.items())


def _matches(actual: Any, wanted: Any) -> bool:
    if isinstance(wanted, list | tuple):
        return isinstance(actual, list) and len(actual) == len(wanted) and all(map(_matches, actual, wanted))
    if not isinstance(wanted, Mapping):
        return bool(actual == wanted)
    if any(name.startswith("$") for name in wanted):
        return all(_satisfies(actual, name, operand) for name, operand in wanted.items())
    return isinstance(actual, dict) and passes(actual, wanted)


def _satisfies(actual: Any, name: str, operand: Any) -> bool:
    if name in _EQUALITIES:
        return bool(_EQUALITIES[name](actual, operand))
    if name not in _ORDERINGS:
        raise ValueError(f"Unsupported operator: {name}. Use one of {', '.join([*_EQUALITIES, *_ORDERINGS])}.")
    return _is_ordered(_ORDERINGS[name], actual, operand)


def _is_ordered(compare: Callable[[Any, Any], bool], actual: Any, operand: Any) -> bool:
    """Compare as numbers if possible, and otherwise as strings. For other values, return False."""
    try:
        return compare(*(side if isinstance(side, int) else float(side) for side in (actual, operand)))
    except (TypeError, ValueError):
        return isinstance(actual, str) and isinstance(operand, str) and compare(actual, operand)


def meets(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    """Return whether a namespace starts or ends with the condition's labels, where `*` matches any label."""
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"Unsupported match type: {condition.match_type}. Use prefix or suffix.")
    if (spare := len(namespace) - len(condition.path)) < 0:
        return False
    labels = namespace[spare:] if condition.match_type == "suffix" else namespace
    return all(wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=False))
