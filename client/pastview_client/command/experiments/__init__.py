"""The commands `bisect` and `ablate`, which run an eval on past memories and on mixtures of them."""
