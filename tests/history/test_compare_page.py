from tests.support.api import delete, put, rename
from tests.support.pages import link_to, url


def test_a_files_link_opens_the_compared_version(bench, owner):
    bench.commit(put("edited.md", "1"), put("gone.md", "g"), put("from.md", "f"))
    old = bench.put("other.md", "1")
    bench.commit(put("edited.md", "2"), delete("gone.md"), rename("from.md", "to.md"))
    new = bench.put("other.md", "2")
    bench.put("edited.md", "3")
    page = owner.get(url(bench, "compare", old=old, new=new))
    opens_at = {"edited.md": new, "to.md": new, "gone.md": old, "from.md": old}
    for path, version in opens_at.items():
        assert link_to(page, path) == url(bench, "memory", data_version=version, path=path)
