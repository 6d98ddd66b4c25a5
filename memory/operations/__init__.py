"""Changes that are previewed before they are applied.

`base` defines `Operation`, which all packages use. Restore, revert and prune live here, with the alerts that lead to
a restore.
"""
