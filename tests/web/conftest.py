import pytest
from django.contrib.auth.models import User
from django.test import Client

from memory.access.models import Grant


@pytest.fixture
def log_in(transactional_db):
    def logged_in(role, store_id=None):
        user = User.objects.create_user(f"{role}-{store_id}", password="correct horse")
        Grant.objects.create(user=user, role=role, store_id=store_id)
        client = Client()
        client.force_login(user)
        return client

    return logged_in


@pytest.fixture
def owner(log_in):
    return log_in("owner")
