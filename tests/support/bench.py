"""A scanned store in a real directory, reached through the real API without a server process."""

from functools import cached_property, partial
from pathlib import Path

import httpx
from django.test import Client

from memory.access.roles import Actor, ActorKind, Caller, Role, Source
from memory.access.tokens import create_token
from memory.ledger.stores import add_store, get_store
from memory.search.embedding.vectors import embed_some
from memory.search.index.indexer import catch_up
from memory.stores.importers.first_scan import first_scan
from memory.text.format.memory_file import parse_file
from tests.support.api import StoreApi
from tests.support.files import tree, write_file

OPERATOR = Caller(Actor(ActorKind.COMMAND, "operator"), Source.COMMAND, Role.OWNER)


def answer_with(client, request, response_class=httpx.Response):
    """Answer a request of httpx or httpx2 with Django's test client."""
    headers = {key: value for key, value in request.headers.items() if key not in ("host", "content-length")}
    content_type = headers.pop("content-type", "")
    response = client.generic(
        request.method, request.url.raw_path.decode(), request.content, content_type, headers=headers
    )
    return response_class(response.status_code, headers=dict(response.headers), content=response.getvalue())


def in_process_http():
    transport = httpx.MockTransport(partial(answer_with, Client(enforce_csrf_checks=True)))
    return httpx.Client(transport=transport, base_url="http://testserver")


def leftovers(*folders):
    """Pastview's temporary and displaced files."""
    return [path for folder in folders for path in Path(folder).rglob(".pastview-*")]


def live_texts_on_disk(root):
    return live_texts(tree(root))


def live_texts(contents):
    """Return the texts of the memories that are not deleted, given their files' bytes by path."""
    files = {path: parse_file(data) for path, data in contents.items()}
    return {path: file.text.decode() for path, file in files.items() if not (file.block and file.block.deleted)}


def embed_all(bench):
    catch_up(bench.store.main, bench.head())
    while embed_some(bench.store):
        pass


class Bench(StoreApi):
    """A new store, with an API client that has a server owner's token, and direct access to the store's files."""

    def __init__(self, root, files=None, **options):
        self.root = root
        for path, content in (files or {}).items():
            write_file(root, path, content)
        self.name = add_store(root, by=OPERATOR, **options).name
        first_scan(self.store)
        super().__init__(in_process_http(), self.name, create_token("tester", role=Role.OWNER, by=OPERATOR))

    @property
    def store(self):
        return get_store(self.name)

    def as_role(self, role, **confinement):
        return StoreApi(self.http, self.name, create_token(role, role=Role(role), by=OPERATOR, **confinement))

    @cached_property
    def reviewer(self):
        return self.as_role("reviewer")

    def resolve(self, proposal, *resolutions):
        return self.reviewer.resolve(proposal, *resolutions)

    def save(self, path, content):
        write_file(self.root, path, content)

    def append(self, path, text):
        with (self.root / path).open("ab") as file:
            file.write(text.encode())

    def on_disk(self, path):
        return (self.root / path).read_bytes()

    def parsed(self, path):
        return parse_file(self.on_disk(path))

    def leftovers(self):
        return leftovers(self.root, self.store.lock_folder)

    def live_texts_on_disk(self):
        return live_texts_on_disk(self.root)
