"""Counts how often a piece of work talks to the database."""

from django.db import connection


def round_trips(action):
    """Count the statements of `action`, and a BEGIN and a COMMIT for each of its transactions."""
    statements, transactions = [], set()

    def note(execute, statement, *rest):
        statements.append(statement)
        transactions.update(connection.atomic_blocks[:1])
        return execute(statement, *rest)

    with connection.execute_wrapper(note):
        action()
    return len(statements) + 2 * len(transactions)


def count_statements(action):
    seen = []
    with connection.execute_wrapper(lambda execute, text, *rest: seen.append(text) or execute(text, *rest)):
        action()
    return len(seen)


def statements(request):
    """Make a request twice, and count the statements of the second. The first may note a token's use, or index."""

    def succeed():
        assert (response := request()).status_code == 200, response.content[:300]

    request()
    return count_statements(succeed)
