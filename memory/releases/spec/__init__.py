"""The data formats of a release (candidate, case, policy, report), and the checks that need no replay."""
