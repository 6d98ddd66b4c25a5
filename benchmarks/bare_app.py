"""The least that a read can cost with Django and django-ninja: two prepared statements, and no middleware."""

import hashlib
import os

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import path as route

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": os.environ["PGHOST"],
            "NAME": "postgres",
            "USER": "pastview",
            "CONN_MAX_AGE": None,
            "OPTIONS": {"server_side_binding": True, "prepare_threshold": 0},
        }
    },
)
django.setup()

from ninja import NinjaAPI, Schema  # noqa: E402 (it reads the settings when it is imported)

api = NinjaAPI()


class Memory(Schema):
    path: str
    text: str


@api.get("/stores/store/memory", response=Memory)
def read(request, path: str):
    with connection.cursor() as cursor:
        digest = hashlib.sha256(request.headers["Authorization"].encode()).hexdigest()
        cursor.execute("SELECT store FROM token WHERE digest = %s", [digest])
        [(store,)] = cursor.fetchall()
        cursor.execute("SELECT text FROM memory WHERE store = %s AND path = %s", [store, path])
        [(text,)] = cursor.fetchall()
    return {"path": path, "text": text}


urlpatterns = [route("api/v1/", api.urls)]
application = get_wsgi_application()
