"""The optional reranker: a model that reads a query together with a text, and scores how well they match."""
