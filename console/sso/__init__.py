"""Single sign-on with OpenID Connect: its settings, the calls to the provider, and the reading of its claims."""
