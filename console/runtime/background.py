"""The background process of a server: the watcher, the other jobs and the models."""

from collections.abc import Collection
from contextlib import suppress

from console.management.base import say
from console.runtime.shared import Shared
from console.runtime.signals import wait_until_stopping
from console.runtime.startup import running_early_jobs, wait_for_scans
from console.sample.filling import fill_sample
from memory.core.errors import Unavailable
from memory.core.remote import answer_calls
from memory.history.extent import history_extent
from memory.jobs.registry import Part
from memory.ledger.stores import get_store
from memory.search.embedding.embedder import embedder
from memory.search.reranking.reranker import reranker

_ENDPOINT_SECONDS = 3


def run(shared: Shared, parts: Collection[Part], new_store: str = "", sample_store: str = "") -> None:
    """Run the jobs of `parts`. After the first scans, describe the store `new_store`, and fill `sample_store`."""
    if shared.web:
        # The port must close when the last web worker has stopped.
        shared.web.listener.socket.close()
        answer_calls(shared.embedder_calls[1], embedder)
        answer_calls(shared.reranker_calls[1], reranker)
    with running_early_jobs(parts) as runner:
        if not wait_for_scans(runner):
            return
        if new_store:
            with suppress(Unavailable):
                say(history_extent(get_store(new_store)).summary)
        if sample_store:
            fill_sample(get_store(sample_store))
            say("That is a sample to explore. To watch your own memories: pastview serve DIR, or make run DIR=path")
        with runner.running_parts(early=False):
            if not embedder.is_local:
                # Wait, so that the first status can say whether the endpoint's model made the stored embeddings.
                for thread in runner.threads("model"):
                    thread.has_run.wait(_ENDPOINT_SECONDS)
            shared.is_ready.value = True
            wait_until_stopping()
