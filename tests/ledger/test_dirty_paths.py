from memory.watcher.dirty import DirtyPaths


def test_a_path_is_ready_once_it_has_been_quiet():
    dirty = DirtyPaths()
    dirty.mark(["a"], 0)
    dirty.mark(["a"], 0.2)
    assert [dirty.take_settled(now) for now in (0.3, 0.5, 0.6)] == [set(), {"a"}, set()]


def test_a_path_that_never_settles_is_taken_after_a_second():
    dirty, taken = DirtyPaths(), []
    for tenth in range(12):
        dirty.mark(["a"], tenth / 10)
        taken += [tenth] if dirty.take_settled(tenth / 10) else []
    assert taken == [10]


def test_paths_that_settle_together_are_taken_together():
    dirty = DirtyPaths()
    dirty.mark(["a"], 0)
    dirty.mark(["b"], 0.05)
    assert [dirty.take_settled(now) for now in (0.26, 0.31)] == [set(), {"a", "b"}]
