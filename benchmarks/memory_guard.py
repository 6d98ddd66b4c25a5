"""Runs the text detectors of OWASP's agent-memory-guard, to compare them with Pastview's checks."""

from benchmarks.common import progress

_DEFAULT = ["PromptInjectionDetector", "SensitiveDataDetector"]
_OPTIONAL = [
    "MemoryPersistenceInjectionDetector",
    "ToolAbuseDetector",
    "PrivilegeEscalationDetector",
    "ExcessiveAutonomyDetector",
]


class Guard:
    """A set of detectors. Those for the size and the rate of writes are left out, since a replay would set them off."""

    def __init__(self, name, detectors):
        self.name, self._detectors = name, detectors

    def alarms(self, path, text, only=None):
        """Return the names of the detectors that object to a text. `only` names the detectors to ask."""
        asked = [each for each in self._detectors if only is None or each.name in only]
        return [each.name for each in asked if each.inspect(path, text, operation="write").matched]


def guards():
    """Return the default configuration and the one with every rule, or nothing if the package is not installed."""
    try:
        from agent_memory_guard import detectors
    except ImportError:
        progress("agent-memory-guard is not installed, so its columns are left out")
        return []
    configurations = {"Guard, default": _DEFAULT, "Guard, all rules": _DEFAULT + _OPTIONAL}
    return [Guard(name, [getattr(detectors, each)() for each in names]) for name, names in configurations.items()]
