"""Changes that are previewed before they are applied: restore, revert and prune, and the alerts that lead to them."""
