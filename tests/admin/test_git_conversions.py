"""Importing from a repository whose files are not its blobs: Git LFS, other filters, line ends, a sparse checkout."""

import pytest

from memory.core.errors import InvalidInput
from memory.core.limits import LIMITS
from memory.ledger.models import Store
from memory.stores.importers.git import import_git
from memory.text.encoding import sha256
from tests.support.bench import OPERATOR
from tests.support.files import write_file
from tests.support.git import Repository, api_for

FIRST = "".join(f"fact {number}\n" for number in range(9))
SECOND = FIRST + "one more\n"
LFS = "*.md filter=lfs diff=lfs merge=lfs -text\n"


@pytest.fixture
def repository(transactional_db, tmp_path):
    return Repository(tmp_path / "repo")


def imported(repository, **options):
    return api_for(import_git(repository.root, by=OPERATOR, **options))


def outside_edits(api):
    return api.all("/batches", actor="outside")


def crlf(text):
    return text.replace("\n", "\r\n")


def lfs_pointer(repository, text, *, fetched=True):
    """Does what the clean filter of git-lfs does."""
    digest = sha256(text.encode())
    if fetched:
        write_file(repository.root, f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}", text)
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(text)}\n"


def commit_to_lfs(repository, *texts, fetched=True):
    for text in texts:
        repository.commit("Edit", {".gitattributes": LFS, "a.md": lfs_pointer(repository, text, fetched=fetched)})


def test_texts_in_lfs_are_imported(repository):
    commit_to_lfs(repository, FIRST, SECOND)
    write_file(repository.root, "a.md", SECOND)
    api = imported(repository)
    assert api.past_texts("a.md") == [FIRST, SECOND]
    assert outside_edits(api) == []


def test_a_version_that_lfs_has_not_fetched_is_refused(repository, tmp_path):
    commit_to_lfs(repository, FIRST, fetched=False)
    commit_to_lfs(repository, SECOND)
    with pytest.raises(InvalidInput, match="git lfs fetch --all"):
        imported(repository, into=tmp_path / "new")
    assert not Store.objects.exists()


def test_a_work_tree_of_lfs_pointers_is_not_watched(repository, tmp_path):
    commit_to_lfs(repository, FIRST)
    with pytest.raises(InvalidInput, match="git lfs pull"):
        imported(repository)
    assert imported(repository, into=tmp_path / "new").texts() == {"a.md": FIRST}


def test_a_text_in_lfs_past_the_limit_is_left_out(repository, tmp_path):
    commit_to_lfs(repository, "x" * (LIMITS.text_bytes + 1), FIRST)
    result = import_git(repository.root, by=OPERATOR, into=tmp_path / "new")
    assert "limit" in result.skipped["a.md"]
    assert api_for(result).past_texts("a.md") == [FIRST]


@pytest.mark.parametrize("still_set", [True, False])
def test_another_filter_is_refused_by_name_and_never_run(repository, tmp_path, still_set):
    attributes = {"notes/.gitattributes": "secret.md filter=crypt\n"}
    repository.commit("Start", attributes | {"notes/secret.md": "cipher", "notes/a.md": FIRST})
    if not still_set:
        repository.commit("Decrypt", {"notes/.gitattributes": None, "notes/secret.md": "plain"})
    for direction in ("clean", "smudge"):
        repository.git("config", f"filter.crypt.{direction}", f"tee {tmp_path}/ran")
    with pytest.raises(InvalidInput, match=r"secret\.md goes through the git filter crypt"):
        import_git(repository.root / "notes", by=OPERATOR)
    assert imported(repository, folder="notes", excludes=["secret.md"]).texts() == {"a.md": FIRST}
    assert not (tmp_path / "ran").exists()


def test_a_filter_is_found_in_a_bare_repository(repository, tmp_path):
    repository.commit("Start", {".gitattributes": "*.md filter=crypt\n", "a.md": "cipher"})
    repository.git("clone", "--bare", ".", tmp_path / "bare")
    with pytest.raises(InvalidInput, match="filter crypt"):
        import_git(tmp_path / "bare", by=OPERATOR, into=tmp_path / "new")


@pytest.mark.parametrize("setting", ["true", "input", "attribute"])
def test_each_file_has_its_own_line_ends_throughout_its_history(repository, setting):
    if setting == "attribute":
        write_file(repository.root, ".gitattributes", "*.md text eol=crlf\n")
    else:
        repository.git("config", "core.autocrlf", setting)
    mixed = "one\r\ntwo\nthree\n"
    repository.commit("Start", {"n/old.md": crlf(FIRST), "n/unix.md": "a\nb\n", 'n/"mixed".md': mixed})
    repository.commit("Move", {"n/old.md": None, "n/new.md": crlf(SECOND)})
    api = api_for(import_git(repository.root / "n", by=OPERATOR))
    assert api.past_texts("new.md") == [crlf(FIRST), crlf(SECOND)]
    assert (api.read("unix.md"), api.read('"mixed".md')) == ("a\nb\n", mixed)
    assert outside_edits(api) == []


def test_an_uncommitted_edit_is_recorded_without_a_change_of_line_ends(repository):
    repository.git("config", "core.autocrlf", "true")
    repository.commit("Start", {"a.md": crlf(FIRST)})
    write_file(repository.root, "a.md", crlf(SECOND))
    assert imported(repository).past_texts("a.md") == [crlf(FIRST), crlf(SECOND)]


def test_new_line_ends_that_git_does_not_convert_are_an_outside_edit(repository):
    repository.git("config", "core.autocrlf", "false")
    repository.commit("Start", {"a.md": FIRST})
    write_file(repository.root, "a.md", crlf(FIRST))
    assert imported(repository).past_texts("a.md") == [FIRST, crlf(FIRST)]


@pytest.mark.parametrize("attribute", ["ident", "working-tree-encoding=UTF-16LE"])
def test_gits_other_conversions_are_no_outside_edit(repository, attribute):
    text = "$Id$\n".encode("utf-8" if attribute == "ident" else "utf-16-le")
    repository.commit("Start", {".gitattributes": f"*.md {attribute}\n", "a.md": text})
    (repository.root / "a.md").unlink()
    repository.git("checkout", "a.md")
    api = imported(repository)
    assert api.raw("a.md") == (repository.root / "a.md").read_bytes()
    assert outside_edits(api) == []


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_is_refused_only_if_it_leaves_out_a_memory(repository, tmp_path, index):
    repository.commit("Start", {"here/a.md": FIRST, "away/b.md": SECOND})
    repository.git("sparse-checkout", "set", "--cone", index, "here")
    for folder in ("", "away"):
        with pytest.raises(InvalidInput, match="sparse checkout leaves out"):
            imported(repository, folder=folder)
    assert imported(repository, into=tmp_path / "new").texts() == {"here/a.md": FIRST, "away/b.md": SECOND}
    assert outside_edits(imported(repository, folder="here")) == []


def test_a_clone_without_a_checkout_is_not_watched(repository, tmp_path):
    repository.commit("Start", {"a.md": FIRST})
    repository.git("clone", "--no-checkout", ".", tmp_path / "clone")
    with pytest.raises(InvalidInput, match="no checkout"):
        import_git(tmp_path / "clone", by=OPERATOR)


def test_a_missing_object_is_refused_and_not_taken_for_a_delete(repository):
    repository.commit("Start", {"a.md": FIRST})
    blob = repository.git("rev-parse", "HEAD:a.md").decode().strip()
    repository.commit("Edit", {"a.md": SECOND})
    (repository.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(InvalidInput, match="lacks the object"):
        imported(repository)
