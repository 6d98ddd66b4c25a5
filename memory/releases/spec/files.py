"""Reads a candidate's file from disk, together with the files that it names."""

from pathlib import Path

from memory.core.errors import InvalidInput
from memory.records.schema import Schema
from memory.records.sources import SourceFile, mistake_at, parse_lines, parse_yaml
from memory.records.traces import Trace
from memory.records.transform import Transform
from memory.releases.spec.definitions import Bundle, Case, Policy, Proposed


def read_source(path: Path) -> SourceFile:
    try:
        return SourceFile(str(path), path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is not UTF-8"
        raise InvalidInput("{file} can't be read: {cause}.", file=path, cause=cause) from None


class CandidateFile:
    def __init__(self, path: Path) -> None:
        self._folder, self._source = path.parent, read_source(path)
        self._given = parse_yaml(self._source, Proposed)

    def _named(self, name: str, *place: str | int) -> SourceFile:
        if not name:
            raise mistake_at(self._source, place, "name a file here")
        try:
            return read_source((self._folder / name).resolve())
        except InvalidInput as error:
            raise mistake_at(self._source, place, error.detail) from None

    def proposed(self) -> Proposed:
        """Return the candidate with its schema and transform included, and without any file names."""
        given = self._given
        schema = given.new_schema or parse_yaml(self._named(given.schema_file, "schema_file"), Schema)
        transform = given.transform
        if given.transform_file:
            transform = parse_yaml(self._named(given.transform_file, "transform_file"), Transform)
        own = given.model_dump(include={"name", "change", "rationale", "evidence", "guess"})
        return Proposed.model_validate(own | {"schema": schema, "transform": transform})

    def traces(self) -> list[Trace]:
        by_id: dict[str, Trace] = {}
        for index, name in enumerate(self._given.traces):
            for trace in parse_lines(self._named(name, "traces", index), Trace):
                if by_id.setdefault(trace.id, trace) is not trace:
                    raise mistake_at(self._source, ["traces", index], f"an earlier file has the trace {trace.id} too")
        return list(by_id.values())

    def bundle(self) -> Bundle:
        given = self._given
        policy = parse_yaml(self._named(given.policy, "policy"), Policy) if given.policy else Policy()
        return Bundle(
            self.proposed(),
            parse_yaml(self._named(given.parent, "parent"), Schema),
            [trace for trace in self.traces() if trace.id not in policy.exclude_traces],
            parse_lines(self._named(given.cases, "cases"), Case),
            policy,
        )
