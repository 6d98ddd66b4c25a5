"""The fields and base classes of the console's forms. Each page's own forms are beside its view."""
