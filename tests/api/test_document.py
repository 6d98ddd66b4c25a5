import json
import re
from collections import Counter
from enum import Enum
from typing import get_args

from pydantic import BaseModel

from console.api.root import api
from tools import openapi


def test_the_committed_document_is_that_of_the_code():
    assert json.loads(openapi.FILE.read_text()) == json.loads(openapi.document()), "Run: make openapi"


def test_operations_have_tidy_names_of_their_own():
    names = [
        operation["operationId"] for path in api.get_openapi_schema()["paths"].values() for operation in path.values()
    ]
    assert [name for name, count in Counter(names).items() if count > 1] == []
    assert [name for name in names if not re.fullmatch("[a-z]+(_[a-z]+){1,3}", name)] == []


def named_types(annotation, found):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel | Enum) and annotation not in found:
        found.add(annotation)
        for field in getattr(annotation, "model_fields", {}).values():
            named_types(field.annotation, found)
    for argument in get_args(annotation):
        named_types(argument, found)
    return found


def test_no_two_shapes_share_a_name():
    """In the document, one of them would stand for both."""
    found = set()
    for router in api._get_bound_routers():
        for operation in (operation for view in router.path_operations.values() for operation in view.operations):
            for model in filter(None, [*operation.models, *operation.response_models.values()]):
                for field in model.model_fields.values():
                    named_types(field.annotation, found)
    assert len(found) > 100
    assert [name for name, count in Counter(kind.__name__ for kind in found).items() if count > 1] == []
